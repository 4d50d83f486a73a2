//go:build linux

package shm

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/transport"
)

// A ring is one side's view of a queue with one producer and one consumer.
//
// Invariants:
//   - Slots and data between the consumer's published cursor and the producer's
//     belong to the consumer, all others to the producer.
//   - Payloads that are not inline lie in the data area in order, each in one
//     piece. Both sides work out where from the sizes alone.
//   - A payload takes at most a quarter of the data area, and the consumer
//     holds back less than that, so an emptied ring has room for any message.
//
// The race detector ignores mapped memory, so tests also run rings over heap
// slices.
type ring struct {
	*ringHead
	data []byte // Its length is a power of two.
	// at is this side's cursor. shared is the consumer's as last published, or
	// as last seen by the producer.
	at, shared cursor
}

// A cursor counts slots and data bytes since the start, in wrapping arithmetic.
type cursor struct{ slots, bytes uint32 }

func newRing(mem []byte) ring {
	return ring{ringHead: overlay[ringHead](mem), data: mem[ringHeadSize:]}
}

// place returns where the next payload of n bytes lies, and the data cursor
// after it.
func (r *ring) place(n uint32) (offset, end uint32) {
	size := uint32(len(r.data))
	offset, end = r.at.bytes&(size-1), r.at.bytes+(n+line-1)&^(line-1)
	if offset+n > size {
		return 0, end + size - offset
	}
	return offset, end
}

// vacant returns the producer's next slot if it is known to be free.
func (r *ring) vacant() *slot {
	if r.at.slots-r.shared.slots < slotCount {
		return &r.slots[r.at.slots%slotCount]
	}
	return nil
}

// publish completes the producer's next slot s, whose payload is in place.
func (r *ring) publish(s *slot, h transport.Header, size uint32) {
	seq := r.at.slots + 1
	s.size, s.header, r.at.slots = size, h, seq
	spin.StoreRelease(&s.seq, seq)
}

// push publishes a message, or reports false if there is no room.
func (r *ring) push(h transport.Header, payload []byte, inline int) bool {
	next, size := cursor{r.at.slots + 1, r.at.bytes}, uint32(len(payload))
	s := &r.slots[r.at.slots%slotCount]
	to := s.inline[:]
	if len(payload) > inline {
		var offset uint32
		offset, next.bytes = r.place(size)
		to, size = r.data[offset:], size|outside
	}
	if !r.fits(next) && !r.awaitRoom(next) {
		return false
	}
	copy(to, payload)
	r.at.bytes = next.bytes
	r.publish(s, h, size)
	return true
}

func (r *ring) fits(next cursor) bool {
	return next.slots-r.shared.slots <= slotCount && next.bytes-r.shared.bytes <= uint32(len(r.data))
}

// awaitRoom looks at the consumer's cursor. If it reports false, the consumer
// will call for attention when it next publishes one.
func (r *ring) awaitRoom(next cursor) bool {
	for {
		c := r.consumed.Load()
		r.shared = cursor{uint32(c), uint32(c >> 32)}
		if r.fits(next) {
			return true
		}
		if r.stalled.Load() != 0 {
			return false
		}
		r.stalled.Store(1)
	}
}

// claim and fetch ask for the slot n places ahead, to write it and to read it.
func (r *ring) claim(n uint32) { spin.Claim(&r.slots[(r.at.slots+n)%slotCount].seq) }
func (r *ring) fetch(n uint32) { spin.Fetch(&r.slots[(r.at.slots+n)%slotCount].seq) }

// front returns the consumer's next slot if it is published.
func (r *ring) front() *slot {
	if s := &r.slots[r.at.slots%slotCount]; atomic.LoadUint32(&s.seq) == r.at.slots+1 {
		return s
	}
	return nil
}

// popInline steps over the front slot s and returns its payload, if that is
// inline. A payload stays valid until release.
func (r *ring) popInline(s *slot) ([]byte, bool) {
	size := s.size
	if size > slotInline {
		return nil, false
	}
	r.at.slots++
	return s.inline[:size], true
}

// popOutside is popInline for the other slots. It reports false if the producer
// wrote an impossible size.
func (r *ring) popOutside(s *slot) ([]byte, bool) {
	size := s.size ^ outside
	if size > uint32(len(r.data)/4) {
		return nil, false
	}
	offset, end := r.place(size)
	r.at = cursor{r.at.slots + 1, end}
	return r.data[offset : offset+size], true
}

// release returns what was popped to the producer, in batches. It reports
// whether the producer was waiting for that.
func (r *ring) release() bool {
	if r.at.slots-r.shared.slots < slotCount/4 && r.at.bytes-r.shared.bytes < uint32(len(r.data)/8) {
		return false
	}
	r.shared = r.at
	r.consumed.Store(uint64(r.at.slots) | uint64(r.at.bytes)<<32)
	return r.stalled.Load() != 0 && r.stalled.Swap(0) != 0
}
