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
	// short is the size of the producer's last payload, if that was neither inline nor long.
	short uint32
	// long counts the producer's long payloads. slow is the consumer's tally of
	// slow crossings, and probed the byte that it last timed.
	long   uint32
	slow   int
	probed byte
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
	if len(payload) > inline {
		return r.pushOutside(h, payload)
	}
	if r.vacant() == nil && !r.awaitRoom(cursor{r.at.slots + 1, r.at.bytes}) {
		return false
	}
	s := r.vacant()
	r.publish(s, h, uint32(copy(s.inline[:], payload)))
	return true
}

// pushOutside is push for a payload that goes in the data area.
func (r *ring) pushOutside(h transport.Header, payload []byte) bool {
	size := uint32(len(payload))
	offset, end := r.place(size)
	if next := (cursor{r.at.slots + 1, end}); !r.fits(next) && !r.awaitRoom(next) {
		return false
	}
	r.at.bytes = end
	r.publish(r.vacant(), h, size|r.write(r.data[offset:], payload))
	if r.short = 0; size < longPayload {
		r.short = size
		r.claimData()
	}
	return true
}

// claimData asks for the cache lines of the next payload, if it is like the last.
func (r *ring) claimData() {
	offset, _ := r.place(r.short)
	spin.ClaimAll(r.data[offset:][:r.short])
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

// claim asks for the cache line of the producer's slot n places ahead.
func (r *ring) claim(n uint32) { spin.Claim(&r.slots[(r.at.slots+n)%slotCount].seq) }

// front returns the consumer's next slot if it is published.
func (r *ring) front() *slot {
	if s := &r.slots[r.at.slots%slotCount]; atomic.LoadUint32(&s.seq) == r.at.slots+1 {
		return s
	}
	return nil
}

// popInline steps over the front slot s, whose payload is inline, and returns
// that. A payload stays valid until release.
func (r *ring) popInline(s *slot) []byte {
	r.at.slots++
	return s.inline[:min(s.size, slotInline)]
}

// popBurst pops as many inline messages as are there and fit.
func (r *ring) popBurst(burst []transport.Message) []transport.Message {
	slots, at := &r.slots, r.at.slots
	for i := range burst {
		s := &slots[at%slotCount]
		if atomic.LoadUint32(&s.seq) != at+1 || s.size > slotInline {
			burst = burst[:i]
			break
		}
		m := &burst[i] // A literal would go through the stack, at thrice the cost.
		m.Header, m.Payload = s.header, s.inline[:min(s.size, slotInline)]
		at++
	}
	r.at.slots = at
	return burst
}

// popOutside is popInline for the other slots. It reports false if the producer
// wrote an impossible size.
func (r *ring) popOutside(s *slot) ([]byte, bool) {
	size := s.size&^timed ^ outside
	if size > uint32(len(r.data)/4) {
		return nil, false
	}
	offset, end := r.place(size)
	r.at = cursor{r.at.slots + 1, end}
	return r.data[offset : offset+size], true
}

// releaseDue reports whether a batch is ready for release.
func (r *ring) releaseDue() bool {
	return r.at.slots-r.shared.slots >= slotCount/4 || r.at.bytes-r.shared.bytes >= uint32(len(r.data)/8)
}

// release returns what was popped to the producer, and reports whether that was
// waiting for it.
func (r *ring) release() bool {
	r.shared = r.at
	r.consumed.Store(uint64(r.at.slots) | uint64(r.at.bytes)<<32)
	return r.stalled.Load() != 0 && r.stalled.Swap(0) != 0
}
