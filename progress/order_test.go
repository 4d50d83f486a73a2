package progress

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
)

// orderPayload encodes an order with parts of the given sizes.
func orderPayload(t terms, data []byte, sizes ...uint64) []byte {
	b := t.append(nil)
	for id, size := range sizes {
		offer := makeBody(uint64(id), size, transport.Key{})
		b = append(b, offer[:]...)
	}
	return append(b, data...)
}

// firstKey is that of the first memory that rank 0 registers.
const firstKey = Key(maxRanks)

var malformedOrders = map[string][]byte{
	"short":                 make([]byte, termsSize-1),
	"unknown action":        orderPayload(terms{action: actions}, nil),
	"message for nobody":    orderPayload(terms{action: actMessage, inline: true}, nil),
	"data that is missing":  orderPayload(terms{action: actPut, inline: true, size: 9}, make([]byte, 8)),
	"data beyond its size":  orderPayload(terms{action: actPut, inline: true, size: 1}, make([]byte, 8)),
	"part that is missing":  orderPayload(terms{action: actPut, size: 8}, nil),
	"part beyond the range": orderPayload(terms{action: actPut, size: 8}, nil, 9),
	"put of two parts":      orderPayload(terms{action: actPut, size: 8}, nil, 8, 8),
	"get with data":         orderPayload(terms{action: actGet, inline: true, size: 8}, make([]byte, 8)),
	"part beyond memory":    orderPayload(terms{action: actMessage, notifies: true, inline: true}, nil, mostBytes),
	"short word":            orderPayload(terms{action: actFetchAdd, size: 4}, nil),
}

func TestMalformedOrderFailsTheJob(t *testing.T) {
	for name, payload := range malformedOrders {
		t.Run(name, func(t *testing.T) {
			c, _ := newSinkJob(t, sharedMemoryLimits)
			c.dev.locked(func() { c.dev.Received(1, envelope(verbOrder, 0, 0, 1, 0), payload) })
			var blamed *PeerError
			require.ErrorAs(t, c.engine.Abort(1, "nobody noticed"), &blamed)
			require.Equal(t, 1, blamed.Peer, blamed)
		})
	}
}

// FuzzOrder lets a peer order anything, and then send a fragment. The rank must not
// panic, and must write only to the memory that it has opened for that.
func FuzzOrder(f *testing.F) {
	for _, payload := range malformedOrders {
		f.Add(payload, uint64(0), uint8(0))
	}
	for _, key := range []Key{firstKey, 2 * firstKey} {
		f.Add(orderPayload(terms{action: actPut, key: key, offset: 56, size: 8, inline: true}, []byte("12345678")), uint64(0), uint8(0))
		f.Add(orderPayload(terms{action: actPut, key: key, offset: 60, size: 4, notifies: true}, nil, 4), uint64(1), uint8(4))
		f.Add(orderPayload(terms{action: actGet, key: key, size: 64}, nil, 64), uint64(0), uint8(1))
		f.Add(orderPayload(terms{action: actFetchAdd, key: key, offset: 64, size: 8, operand: 1}, nil), uint64(0), uint8(0))
	}
	f.Fuzz(func(t *testing.T, payload []byte, offset uint64, size uint8) {
		if terms, _, _, ok := parseOrder(payload); ok && terms.action == actMessage {
			return // Its size is the peer's to choose, as that of any message is.
		}
		c, _ := newSinkJob(t, sharedMemoryLimits)
		e, arena := c.engine, make([]byte, 4*64)
		_, err := e.Register(arena[64:128], Read|Write|Atomic)
		require.NoError(t, err)
		_, err = e.Register(arena[128:192], Read)
		require.NoError(t, err)
		require.NoError(t, c.Handle(0, e.NewQueue()))
		c.dev.locked(func() {
			c.dev.Received(1, envelope(verbOrder, 0, 0, 1, 0), payload)
			c.dev.Received(1, control(verbData, 0, offset), bytes.Repeat([]byte{1}, int(size)))
		})
		require.ErrorIs(t, e.Abort(1, "the script is over"), ErrFailed)
		require.ErrorIs(t, e.Close(), ErrFailed)
		clear(arena[64:128])
		require.Equal(t, make([]byte, len(arena)), arena)
	})
}
