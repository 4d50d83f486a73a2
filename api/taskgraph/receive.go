package taskgraph

import (
	"cmp"
	"fmt"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// batch is how many events a worker takes at once.
const batch = 16

// poll makes progress, deals with some events, and reports whether there were any.
func (w *worker) poll() bool {
	q := w.run.queue
	if w.run.size == 1 {
		return false
	}
	if q.Poll(nil); q.Len() == 0 {
		return false
	}
	var events [batch]progress.Event
	w.receive(events[:q.Poll(events[:])])
	return true
}

// receive deals with events, for a worker that does not count as idle.
func (w *worker) receive(events []progress.Event) {
	r := w.run
	r.account(events) // First, since a user's function may panic below.
	for i := range events {
		switch ev := &events[i]; {
		case ev.Err != nil:
			r.fail(ev.Err)
		case ev.ID == handler && !r.stopped.Load():
			if err := w.obey(ev); err != nil {
				r.fail(&Error{Rank: r.rank, Err: fmt.Errorf("message from rank %d: %w", ev.Source, err)})
			}
		}
	}
}

func (r *run) account(events []progress.Event) {
	var arrived, ended int64
	for i := range events {
		ev := &events[i]
		if ev.ID == returned {
			ended++
		}
		if ev.ID == handler || ev.Err != nil { // Nobody else counts a lost message.
			arrived++
		}
	}
	r.received.Add(arrived)
	if ended > 0 {
		r.loans.Add(-ended)
	}
}

func (w *worker) obey(ev *progress.Event) (err error) {
	r, h := w.run, headOf(ev.Tag)
	switch h.verb {
	case verbValue, verbExpect, verbClose:
		m := &wire.Message{Data: ev.Data, Parts: ev.Parts}
		id, ok := takeNumber(m)
		if !ok || uint(id) >= uint(len(r.plan.edges)) {
			return wire.ErrMalformed
		}
		err = r.plan.edges[id].arrive(w, h, m)
	case verbFlush:
		r.tell(ev.Source, verbFlushed)
	case verbStop:
		r.stop(errElsewhere)
	}
	return cmp.Or(err, r.flush.note(w, ev.Source, h))
}

func (e *Edge[K, V]) arrive(w *worker, h head, m *wire.Message) (err error) {
	r, u := w.run, update[V]{verb: h.verb}
	if h.verb != verbValue {
		u.count, _ = takeNumber(m) // Without it, there is no task either.
	} else if u.value, err = e.values.take(m); err != nil {
		return err
	}
	for len(m.Data) > 0 && err == nil {
		id, ok := takeNumber(m)
		if !ok || uint(id) >= uint(len(r.plan.inputs)) {
			return wire.ErrMalformed
		}
		receive, ok := r.plan.inputs[id].receiver.(receiver[V])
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
	u.owned = !h.read && len(m.Data) == 0
	return in.accept(w, key, u)
}
