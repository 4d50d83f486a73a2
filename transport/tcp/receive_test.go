package tcp

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// The receiver under test has small packets, and a region between two guards.
const (
	smallSend  = 2000
	regionKey  = 7
	regionSize = 4096
	guardSize  = 64
)

// An outcome is all that a stream of bytes did to its receiver.
type outcome struct {
	messages []message
	region   []byte
	err      error
}

// feed has a connection read stream, at most next() bytes at a time.
func feed(t *testing.T, pool *packetpool.Pool, stream []byte, next func() int) outcome {
	mem := make([]byte, guardSize+regionSize+guardSize)
	target := mem[guardSize : guardSize+regionSize]
	d := &device{
		limits:   transport.Limits{Send: smallSend},
		stock:    stock{packets: pool, jumbos: sync.Pool{New: func() any { return new(make([]byte, headerSize+smallSend)) }}},
		regions:  map[uint64]region{regionKey: {target, transport.Write}},
		arrivals: make([]byte, headerSize+smallSend),
	}
	var (
		c   conn
		r   recorder
		err error
	)
	defer c.in.release(&d.stock)
	for len(stream) > 0 && err == nil {
		direct, room, denied := d.destinations(&c)
		require.NoError(t, denied, "the piece's header was accepted")
		require.NotEmpty(t, room)
		ready := stream[:min(len(stream), next())]
		n := copy(direct, ready)
		m := copy(room, ready[n:])
		stream, err = stream[n+m:], d.arrived(&c, n, m, &r)
	}
	require.True(t, zero(mem[:guardSize]) && zero(mem[guardSize+regionSize:]), "a guard was overwritten")
	return outcome{r.messages, target, err}
}

func atOnce() int { return math.MaxInt }

func wire(f frame, body []byte) []byte {
	b := make([]byte, headerSize)
	f.encode(b)
	return append(b, body...)
}

// traffic returns a valid stream and its outcome.
func traffic(r *rand.Rand, frames int) (stream []byte, want outcome) {
	want.region = make([]byte, regionSize)
	for i := range frames {
		body := bytes.Repeat([]byte{byte(i + 1)}, r.IntN(smallSend+1)>>r.IntN(8))
		f := frame{kindMessage, uint32(len(body)), transport.Header{A: r.Uint64(), B: r.Uint64(), C: r.Uint64()}}
		if r.IntN(2) == 0 {
			want.messages = append(want.messages, message{f.words, string(body)})
		} else {
			offset := r.IntN(regionSize - len(body) + 1)
			f = piece{regionKey, uint64(offset), uint64(len(body)), uint64(len(body))}.frame()
			copy(want.region[offset:], body)
		}
		stream = append(stream, wire(f, body)...)
	}
	return stream, want
}

func TestStreamMayBreakAnywhere(t *testing.T) {
	pool := newPool(t, smallSend/jumboPackets+transport.PacketOverhead)
	for seed := range uint64(200) {
		if seed == 100 {
			drain(pool)
		}
		r := rand.New(rand.NewPCG(seed, 0))
		stream, want := traffic(r, 40)
		got := feed(t, pool, stream, func() int { return 1 + r.IntN(1<<r.IntN(14)) })
		require.Equal(t, want, got, "seed %d", seed)
	}
}

var badFrames = []struct {
	frame frame
	want  string
}{
	{frame{}, "unknown kind 0"},
	{frame{kind: kindMessage, size: smallSend + 1}, "message of 2001 bytes"},
	{frame{kind: kindMessage, size: math.MaxUint32}, "message of 4294967295 bytes"},
	{frame{kind: kindDenied}, "the peer denied"},
	{piece{regionKey, 0, pieceSize + 1, pieceSize + 1}.frame(), "piece of 1048577 bytes"},
	{piece{regionKey + 1, 0, 0, 0}.frame(), "denied a write by"},
	{piece{regionKey, 0, 2, 1}.frame(), "denied a write by"},
	{piece{regionKey, 1, 1, regionSize}.frame(), "denied a write by"},
	{piece{regionKey, 1, 1, math.MaxUint64}.frame(), "denied a write by"},
	{piece{regionKey, math.MaxUint64, 2, 2}.frame(), "denied a write by"},
}

func TestBadFrames(t *testing.T) {
	pool := newPool(t, smallSend/jumboPackets+transport.PacketOverhead)
	empty := wire(frame{kind: kindMessage}, nil)
	for _, bad := range badFrames {
		got := feed(t, pool, slices.Concat(empty, wire(bad.frame, nil), empty), atOnce)
		assert.ErrorContains(t, got.err, bad.want)
		assert.Len(t, got.messages, 1, "only what came before is delivered")
		assert.True(t, zero(got.region))
	}
}

// FuzzReceive checks that no stream does harm, and that its outcome does not
// depend on how it is cut into reads.
func FuzzReceive(f *testing.F) {
	stream, _ := traffic(rand.New(rand.NewPCG(1, 0)), 6)
	f.Add(stream, uint8(40))
	for _, bad := range badFrames {
		f.Add(wire(bad.frame, []byte("body")), uint8(0))
	}
	pool := newPool(f, smallSend/jumboPackets+transport.PacketOverhead)
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		assert.Equal(t, feed(t, pool, stream, atOnce), feed(t, pool, stream, func() int { return 1 + int(step) }))
	})
}
