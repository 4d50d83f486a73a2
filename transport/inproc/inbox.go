package inproc

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/spin"
)

// inboxSize bounds an inbox in bytes, except that an empty one takes any
// message and that notices always fit.
const inboxSize = 128 << 10

// An inbox is where others put messages for a device, and how they wake it.
//
// No wake-up is lost, because whatever makes arm report false changes under
// the same lock as armed, and ends with unlockAndWake.
type inbox struct {
	_ [64]byte // Senders write here, and the owner in the fields around it.

	lock    spin.Lock
	filled  uint32 // Whether messages has any; read without the lock.
	armed   bool
	poked   bool // A refused post may be worth repeating.
	batch   batch
	batches uint64 // How many the owner has taken.
	_       [64]byte

	wakeups chan struct{} // Holds at most one.
}

// A batch is what gathers in an inbox between two polls. The owner swaps it
// for the last one, so neither is allocated again once it has grown.
type batch struct {
	messages []byte
	refused  []*inbox // Of senders who found no room; only if there are messages.
}

// A share is one sender's use of an inbox, whose lock guards it.
type share struct {
	batch    uint64 // The batch that the other fields describe.
	messages int32
	refused  bool
}

// offer adds m if the inbox, and the sender's share of up to quota messages,
// have room. Otherwise the sender is poked once they have.
func (b *inbox) offer(m *message, sender *inbox, s *share, quota int) bool {
	b.lock.Lock()
	if s.batch != b.batches {
		*s = share{batch: b.batches}
	}
	used := len(b.batch.messages)
	if int(s.messages) == quota || used > 0 && used+m.size() > inboxSize {
		if !s.refused {
			s.refused = true
			b.batch.refused = append(b.batch.refused, sender)
		}
		b.lock.Unlock()
		return false
	}
	s.messages++
	b.addAndUnlock(m)
	return true
}

// force adds m whether or not there is room.
func (b *inbox) force(m *message) {
	b.lock.Lock()
	b.addAndUnlock(m)
}

func (b *inbox) addAndUnlock(m *message) {
	b.batch.messages = m.appendTo(b.batch.messages)
	spin.StoreRelease(&b.filled, 1)
	b.unlockAndWake()
}

// take returns the waiting messages. They are stored in spare, and are valid
// until the next call.
func (b *inbox) take(spare *batch) []byte {
	if atomic.LoadUint32(&b.filled) == 0 {
		return nil
	}
	b.lock.Lock()
	b.batch, *spare = batch{spare.messages[:0], spare.refused[:0]}, b.batch
	b.batches++
	spin.StoreRelease(&b.filled, 0)
	b.lock.Unlock()
	for _, sender := range spare.refused {
		sender.poke()
	}
	return spare.messages
}

// poke gives the owner a reason to poll and post again.
func (b *inbox) poke() {
	b.lock.Lock()
	b.poked = true
	b.unlockAndWake()
}

// arm asks for a wake-up with the next message or poke. It reports false if
// there is a message, or was a poke since the last call.
func (b *inbox) arm() bool {
	b.lock.Lock()
	idle := !b.poked && len(b.batch.messages) == 0
	b.armed, b.poked = true, false
	b.lock.Unlock()
	return idle
}

func (b *inbox) unlockAndWake() {
	armed := b.armed
	b.armed = false
	b.lock.Unlock()
	if armed {
		b.wake()
	}
}

func (b *inbox) wake() {
	select {
	case b.wakeups <- struct{}{}:
	default:
	}
}
