package progress

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/packetpool"
)

// An Event reports an operation that has completed, or an arrival at a handler.
// The memory that it names belongs to whoever gets it, unless that is a [Borrower].
type Event struct {
	// Status describes the message, or the bytes that were put or got.
	Status
	Err error
	// ID is the one that the operation was posted with, or the handler's.
	ID uint64
	// Data is what was received: a message, or the range that a put has filled.
	Data []byte
	// Parts are the large parts of an active message.
	Parts [][]byte
	// Packet holds Data, if that is borrowed from the channel's pool. Release it,
	// or pass it on in [PostOptions].
	Packet *packetpool.Packet
}

// A Completion takes events. A [*Queue] or a [*Sync] gets them at once. Any other
// type is called as a [Handler] is.
type Completion interface{ Complete(Event) }

// A Handler is a function as a [Completion].
//
// A device calls its handlers one at a time, in the order of their events, and
// with no lock held: in [Device.Progress], or else on a goroutine of the engine's,
// never inside another call. They may communicate. One that blocks holds up no
// message, but the device's later handlers, and so whatever is built on those. A panic
// fails the job.
type Handler func(Event)

// Complete calls h.
func (h Handler) Complete(ev Event) { h(ev) }

// A Borrower is a [Handler] that gives [Event.Data] back when it returns, and so must
// copy what it keeps. Eager active messages then need neither garbage nor a packet.
type Borrower func(Event)

// Complete calls b, and then releases the event's packet, which b does not see.
func (b Borrower) Complete(ev Event) {
	if p := ev.Packet; p != nil {
		defer p.Release()
		ev.Packet = nil
	}
	b(ev)
}

// A Chan is a Go channel as a [Completion]. While it is full, it is a [Handler]
// that blocks.
type Chan chan<- Event

// Complete sends ev.
func (c Chan) Complete(ev Event) { c <- ev }

// An entry is an event on its way to a completion.
type entry struct {
	Event
	to Completion
	debt
}

// A debt is what an arrival holds back until its event has been taken, so that a
// slow consumer slows the senders: a link's credit, or a handler's room.
type debt struct {
	link    *link
	handler *handler
	amount  int
}

// merge adds other to b if one payment can settle both.
func (b *debt) merge(other *debt) bool {
	if other.link != b.link || other.handler != b.handler {
		return false
	}
	b.amount += other.amount
	return true
}

// pay needs the lock of the link's device.
func (b *debt) pay() {
	switch l := b.link; {
	case l == nil:
	case b.handler != nil:
		b.handler.vacate(b.amount)
	case l.repay(0, 0, b.amount):
		l.settle()
		l.loopBack()
	}
}

// queueOf returns the queue behind a completion, or nil if it has to be called.
func queueOf(to Completion) *Queue {
	switch to := to.(type) {
	case *Queue:
		return to
	case *Sync:
		return &to.queue
	}
	return nil
}

// An inlet takes entries for one completion, from a device that is locked. It must
// be closed before anything else is done.
type inlet struct {
	dev     *device
	queue   *Queue
	entries *[]entry
}

func (d *device) inlet(q *Queue) inlet {
	if q == nil {
		return inlet{d, nil, &d.due}
	}
	q.lock.Lock()
	return inlet{d, q, &q.entries}
}

// add returns a new entry, which is zero: whoever takes entries clears them.
func (in inlet) add() *entry {
	n := len(*in.entries)
	if n == cap(*in.entries) {
		in.grow()
	}
	*in.entries = (*in.entries)[:n+1]
	return &(*in.entries)[n]
}

func (in inlet) grow() { *in.entries = slices.Grow(*in.entries, max(8, len(*in.entries))) }

func (in inlet) close() {
	if in.queue == nil {
		in.dev.summon()
	} else {
		in.queue.filled(in.dev)
	}
}

// signal gives an event to a completion. If there is none, Close reports an error.
func (d *device) signal(to Completion, ev *Event, owed debt) {
	if to == nil {
		d.engine.unheard(ev.Err)
		return
	}
	in := d.inlet(queueOf(to))
	en := in.add()
	en.Event, en.to, en.debt = *ev, to, owed
	in.close()
}

// unheard keeps the first error that had no completion to go to.
func (e *Engine) unheard(err error) {
	if err != nil {
		e.firstUnheard.CompareAndSwap(nil, new(fmt.Errorf("%w (posted with no completion)", err)))
	}
}
