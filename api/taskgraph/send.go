package taskgraph

import (
	"bytes"

	"github.com/gompi/gompi/api/internal/wire"
)

// Send gives a value to tasks, as it is now: the caller may go on changing it.
// That costs a copy if it holds pointers, which [Share] and [Move] avoid.
//
// With all three, the value travels once to each rank, however many tasks get it
// there. They may wait while other ranks are far behind, and deliver arrivals
// meanwhile, so hold no lock that a fold, key map or priority takes. What goes wrong
// in them ends the run.
func Send[V any](t *Task, v V, to ...Dest[V]) {
	t.check(spread(t, update[V]{verb: verbValue, value: v}, copied, to))
}

// Share is [Send] for a value that nobody will change until the run ends. Tasks
// that [Read] it on this rank get the value itself.
func Share[V any](t *Task, v V, to ...Dest[V]) {
	t.check(spread(t, update[V]{verb: verbValue, value: v}, shared, to))
}

// Move is [Share] for a value that the caller owns, and will not touch again. If no
// other task needs it, one that would [Take] a copy gets the value itself.
func Move[V any](t *Task, v V, to ...Dest[V]) {
	t.check(spread(t, update[V]{verb: verbValue, value: v}, moved, to))
}

// Expect tells inputs from [Reduce] that have no count how many values to take,
// those that have come included.
func Expect[V any](t *Task, count int, to ...Dest[V]) {
	t.check(spread(t, update[V]{verb: verbExpect, count: count}, shared, to))
}

// Close tells inputs from [Reduce] that have no count that they get no more values.
// Those sent before, from any rank, still arrive. That takes a message from every
// rank, which [Expect] does not.
func Close[V any](t *Task, to ...Dest[V]) {
	t.check(spread(t, update[V]{verb: verbClose}, shared, to))
}

// A tenure is what a sender does with its value afterwards.
type tenure uint8

const (
	copied tenure = iota
	shared
	moved
)

// spread brings an update to its tasks.
func spread[V any](t *Task, u update[V], how tenure, to []Dest[V]) (err error) {
	var (
		c census
		f *format[V]
	)
	for i := range to {
		if d := &to[i]; d.outlet != nil {
			if c, err = d.outlet.Route(t, d.keys, u.verb, c); err != nil {
				return err
			}
			f = d.outlet.Format()
		}
	}
	if t.worker.run.stopped.Load() {
		return nil
	}
	u.owned = how != shared
	if m := c.remote; m != nil {
		if err := encode(&m.body, f, u, how); err != nil {
			return err
		}
		lent := len(m.body.Parts) > 0 && how != copied
		u.owned = u.owned && !lent
		m.post(t.worker, u.verb)
	}
	if c.local > 0 && how == copied {
		if u.value, err = f.clone(u.value); err != nil {
			return err
		}
	}
	for i := 0; c.local > 0 && i < len(to) && err == nil; i++ {
		if d := &to[i]; d.outlet != nil {
			c, err = d.outlet.Deliver(t.worker, d.keys, u, c)
		}
	}
	return err
}

// encode writes what all ranks get of an update.
func encode[V any](m *wire.Message, f *format[V], u update[V], how tenure) error {
	if u.verb != verbValue {
		appendNumber(m, u.count)
		return nil
	}
	err := f.append(m, u.value)
	if how == copied {
		detach(m)
	}
	return err
}

// detach has m's parts leave the memory of the values that they came from.
func detach(m *wire.Message) {
	for i, part := range m.Parts {
		m.Parts[i] = bytes.Clone(part)
	}
}
