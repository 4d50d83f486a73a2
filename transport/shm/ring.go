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
	s.size, s.header = size, h
	spin.StoreRelease(&s.seq, next.slots)
	r.at = next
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

// front returns the consumer's next slot if it is published.
func (r *ring) front() *slot {
	if s := &r.slots[r.at.slots%slotCount]; atomic.LoadUint32(&s.seq) == r.at.slots+1 {
		return s
	}
	return nil
}

// pop steps over the front slot and returns its payload, which stays valid
// until release. It reports false if the producer wrote an impossible size.
func (r *ring) pop(s *slot) ([]byte, bool) {
	size := s.size
	r.at.slots++
	if size <= slotInline {
		return s.inline[:size], true
	}
	if size ^= outside; size > uint32(len(r.data)/4) {
		return nil, false
	}
	var offset uint32
	offset, r.at.bytes = r.place(size)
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
