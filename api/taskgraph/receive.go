package taskgraph

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// batch is how many events a worker takes at once.
const batch = 16

// An inbox is a receiver's scratch memory. Workers cannot have one each, because all
// the goroutines of a task may receive.
type inbox struct {
	events  [batch]progress.Event
	message wire.Message
}

var inboxes = sync.Pool{New: func() any { return new(inbox) }}

// poll makes progress, deals with some events, and reports whether any was for tasks.
func (w *worker) poll() bool {
	q := w.run.queue
	if w.run.size == 1 {
		return false
	}
	if q.Poll(nil); q.Len() == 0 {
		return false
	}
	box := inboxes.Get().(*inbox)
	heard := w.receive(box.events[:q.Poll(box.events[:])], &box.message)
	inboxes.Put(box)
	return heard
}

// receive deals with events and clears them, for a worker that does not count as idle.
// It reports whether any was for tasks.
func (w *worker) receive(events []progress.Event, scratch *wire.Message) bool {
	r := w.run
	arrived, size := r.account(events), 0 // First, since a user's function may panic below.
	for i := range events {
		ev := &events[i]
		if h := headOf(ev.Tag); ev.ID == handler && h.verb < verbCounts && !r.stopped.Load() {
			scratch.Data, scratch.Parts = ev.Data, ev.Parts
			size += sizeOf(*scratch)
			if err := w.obey(ev.Source, h, scratch); err != nil {
				r.fail(&Error{Rank: r.rank, Err: fmt.Errorf("message from rank %d: %w", ev.Source, err)})
			}
		}
	}
	if size >= notable {
		w.mu.Lock()
		w.intake += size
		w.mu.Unlock()
	}
	clear(events)
	*scratch = wire.Message{}
	return arrived > 0
}

// account does what the end of a run depends on, and counts the messages for tasks.
func (r *run) account(events []progress.Event) (arrived int64) {
	for i := range events {
		ev := &events[i]
		switch h := headOf(ev.Tag); {
		case ev.ID >= returned:
			if r.lent.Add(-int64(ev.ID - returned)); ev.Err != nil {
				r.abandon(ev.Err)
			}
		case h.verb < verbCounts:
			arrived++
		case r.hear(h, wire.Message{Data: ev.Data}):
			r.crew.dismiss()
		}
	}
	r.received.Add(arrived)
	return arrived
}

func (w *worker) obey(source int, h head, m *wire.Message) (err error) {
	r := w.run
	switch h.verb {
	case verbValue, verbExpect, verbClose:
		in := r.plan.takeInput(m)
		if in == nil {
			return wire.ErrMalformed
		}
		err = in.arrive(w, h, m)
	case verbFlush:
		r.tell(source, verbFlushed)
	case verbStop:
		r.stop(errElsewhere)
	}
	return cmp.Or(err, r.flush.note(w, source, h))
}

// takeInput returns nil unless m goes on with the number of an input.
func (p *plan) takeInput(m *wire.Message) *terminal {
	if id, ok := takeNumber(m); ok && uint(id) < uint(len(p.inputs)) {
		return p.inputs[id]
	}
	return nil
}

func (in *Input[K, V]) arrive(w *worker, h head, m *wire.Message) (err error) {
	u := update[V]{verb: h.verb}
	if h.verb != verbValue {
		u.count, _ = takeNumber(m)
	} else if u.value, err = in.edge.values.take(m); err != nil {
		return err
	}
	for err = in.receive(w, h, m, u); err == nil && len(m.Data) > 0; {
		next := w.run.plan.takeInput(m)
		if next == nil {
			return wire.ErrMalformed
		}
		receive, ok := next.receiver.(receiver[V])
		if !ok {
			return wire.ErrMalformed
		}
		err = receive(w, h, m, u)
	}
	return err
}

// A receiver takes a key from m, and gives the update to one input of its task.
type receiver[V any] func(w *worker, h head, m *wire.Message, u update[V]) error

func (in *Input[K, V]) receive(w *worker, h head, m *wire.Message, u update[V]) error {
	key, err := in.edge.keys.Take(m, w.run.plan.codec)
	if err != nil {
		return err
	}
	if rank := in.template.owner(key, w.run.size); rank != w.run.rank {
		return badArgument("key maps disagree: it puts task %s here, and this rank on rank %d", in.template.nameOf(key), rank)
	}
	u.owned = !h.flag && len(m.Data) == 0
	return in.accept(w, key, u)
}
