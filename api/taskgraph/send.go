package taskgraph

import (
	"bytes"

	"github.com/gompi/gompi/api/internal/wire"
)

// Send gives a value to tasks, as it is now: the caller may go on changing it.
// That costs a copy if it holds pointers, which [Share] and [Move] avoid.
//
// With all three, the value travels once to each rank, however many tasks get it
// there. They may wait while other ranks are far behind. What goes wrong in them
// ends the run.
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

// A Dest names tasks that take a value of type V; see [Output.To].
type Dest[V any] interface {
	// carrier returns the edge and the format of its values.
	carrier() (*arc, *format[V])
	// route adds the tasks to a census.
	route(t *Task, v verb, c census) (census, error)
	// deliver updates the tasks of this rank, and counts them off.
	deliver(w *worker, u update[V], c census) (census, error)
}

// A census sorts the tasks that one update goes to.
type census struct {
	// local counts those of this rank, and read is set if one only reads.
	local int
	read  bool
	// remote holds the others, and is nil if there are none.
	remote *mailing
}

// spread brings an update to its tasks.
func spread[V any](t *Task, u update[V], how tenure, to []Dest[V]) (err error) {
	var c census
	for _, d := range to {
		if c, err = d.route(t, u.verb, c); err != nil {
			return err
		}
	}
	if len(to) == 0 || t.worker.run.stopped.Load() {
		return nil
	}
	e, f := to[0].carrier()
	u.owned = how != shared
	if m := c.remote; m != nil {
		if err := encode(&m.body, e, f, u, how); err != nil {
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
		c, err = to[i].deliver(t.worker, u, c)
	}
	return err
}

// encode writes what all ranks get of an update.
func encode[V any](m *wire.Message, e *arc, f *format[V], u update[V], how tenure) error {
	appendNumber(m, e.id)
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

// A dest is the only implementation of [Dest].
type dest[K comparable, V any] struct {
	from *node
	edge *Edge[K, V]
	keys []K
	// first saves a lone key an allocation.
	first [1]K
}

func newDest[K comparable, V any](from *node, e *Edge[K, V], keys []K) *dest[K, V] {
	d := &dest[K, V]{from: from, edge: e}
	d.keys = append(d.first[:0], keys...)
	return d
}

func (d *dest[K, V]) carrier() (*arc, *format[V]) { return &d.edge.arc, &d.edge.values }

func (d *dest[K, V]) route(t *Task, v verb, c census) (census, error) {
	e := d.edge
	if d.from != t.node {
		return c, badArgument("it sends to edge %s through an output of %s, which is not its own", e.name, d.from.fullName())
	}
	r, heard := t.worker.run, false
	for _, in := range e.inputs {
		if !in.hears(v) {
			continue
		}
		heard = true
		read := in.terminal.access == reads
		for _, key := range d.keys {
			switch rank := in.template.owner(key, r.size); {
			case rank == r.rank:
				c.local, c.read = c.local+1, c.read || read
			case uint(rank) >= uint(r.size):
				return c, badArgument("the key map puts task %s on rank %d of %d", in.template.nameOf(key), rank, r.size)
			default:
				if c.remote == nil {
					c.remote = r.newMailing()
				}
				list := c.remote.add(rank, read)
				appendNumber(list, in.id)
				if err := e.keys.Append(list, key, e.plan.codec); err != nil {
					return c, err
				}
			}
		}
	}
	switch {
	case heard:
		return c, nil
	case v == verbValue:
		return c, badArgument("edge %s leads to no input", e.name)
	}
	return c, badArgument("edge %s leads to no input that reduces without a count", e.name)
}

func (in *Input[K, V]) hears(v verb) bool { return v == verbValue || in.terminal.access == awaits }

func (d *dest[K, V]) deliver(w *worker, u update[V], c census) (census, error) {
	r, owned := w.run, u.owned && !c.read
	for _, in := range d.edge.inputs {
		if !in.hears(u.verb) {
			continue
		}
		for _, key := range d.keys {
			if c.remote != nil && in.template.owner(key, r.size) != r.rank {
				continue
			}
			// Copies are made from the value, so only the last task can have it.
			c.local--
			u.owned = owned && c.local == 0
			if err := in.accept(w, key, u); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// accept is deliver, but holds a close back until earlier values have come.
func (in *Input[K, V]) accept(w *worker, key K, u update[V]) error {
	if u.verb != verbClose {
		return in.deliver(w, key, u)
	}
	return w.run.flush.then(w, func(w *worker) error { return in.deliver(w, key, update[V]{verb: verbClose}) })
}
