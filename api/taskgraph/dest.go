package taskgraph

// A Dest names tasks that take a value of type V; see [Output.To]. The zero Dest
// names none.
type Dest[V any] struct {
	outlet outlet[V]
	keys   packedKeys
}

// An outlet is an [Output] with keys of any type.
type outlet[V any] interface {
	// Format returns that of its values.
	Format() *format[V]
	// Route adds the tasks with some keys to a census.
	Route(t *Task, keys packedKeys, v verb, c census) (census, error)
	// Deliver updates those of this rank, and counts them off.
	Deliver(w *worker, keys packedKeys, u update[V], c census) (census, error)
}

// A census sorts the tasks that one update goes to.
type census struct {
	// local counts those of this rank, and read is set if one only reads.
	local int
	read  bool
	// remote holds the others, and is nil if there are none.
	remote *mailing
}

// A typedOutlet keeps an outlet's methods out of the API.
type typedOutlet[K comparable, V any] Output[K, V]

func (d *typedOutlet[K, V]) Format() *format[V] { return &d.edge.values }

func (d *typedOutlet[K, V]) Route(t *Task, keys packedKeys, v verb, c census) (census, error) {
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
		for _, key := range unpack[K](&keys) {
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

func (d *typedOutlet[K, V]) Deliver(w *worker, keys packedKeys, u update[V], c census) (census, error) {
	r, owned := w.run, u.owned && !c.read
	for _, in := range d.edge.inputs {
		if !in.hears(u.verb) {
			continue
		}
		for _, key := range unpack[K](&keys) {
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
