package taskgraph

import "fmt"

// A simple is a task whose template has one input, which takes one value. It never
// waits, and is kept small, since programs make such tasks by the million.
type simple[K comparable, V any] struct {
	input *Input[K, V]
	key   K
	value V
}

func (task *simple[K, V]) String() string { return task.input.template.nameOf(task.key) }

func (task *simple[K, V]) perform(t *Task) error { return task.input.template.call(t, task.key) }

func (task *simple[K, V]) recycle() {
	*task = simple[K, V]{input: task.input}
	task.input.template.spare.Put(task)
}

// An instance is any other task, from its first input until it has run.
type instance[K comparable] struct {
	template *Template[K]
	key      K
	// slots has one element per input, of which missing are not full.
	slots   []slot
	missing int
}

// instantiate returns a task whose inputs are empty.
func (tt *Template[K]) instantiate(key K) *instance[K] {
	task, ok := tt.spare.Get().(*instance[K])
	if !ok {
		task = &instance[K]{template: tt, slots: make([]slot, len(tt.slots))}
		for i, newSlot := range tt.slots {
			task.slots[i] = newSlot()
		}
	}
	task.key, task.missing = key, len(task.slots)
	return task
}

// setCounts tells a new task's inputs how many values they need.
func (task *instance[K]) setCounts() error {
	for i, count := range task.template.counts {
		if count == nil {
			continue
		}
		c := task.slots[i].count()
		if c.want, c.known = count(task.key), true; c.want < 0 {
			return badArgument("input %s of task %v has a count of %d", task.template.inputs[i].edge.name, task, c.want)
		}
		if c.want == 0 {
			task.missing--
		}
	}
	return nil
}

func (task *instance[K]) String() string { return task.template.nameOf(task.key) }

func (task *instance[K]) lacks() (inputs []string) {
	for i, s := range task.slots {
		if c := s.count(); !c.full() {
			inputs = append(inputs, printable(task.template.inputs[i].edge.name)+c.String())
		}
	}
	return inputs
}

func (task *instance[K]) perform(t *Task) error {
	t.slots = task.slots
	return task.template.call(t, task.key)
}

func (task *instance[K]) recycle() {
	for _, s := range task.slots {
		s.clear()
	}
	task.key = *new(K)
	task.template.spare.Put(task)
}

// A slot is a cell of any type.
type slot interface {
	count() *counter
	clear()
}

// A cell is one input of one task.
type cell[V any] struct {
	value V
	counter
}

// A counter tells whether an input is full.
type counter struct {
	got int
	// want is how many values it needs, if known.
	want  int
	known bool
}

func (c *counter) count() *counter { return c }
func (c *counter) full() bool      { return c.known && c.got == c.want }
func (c *cell[V]) clear()          { *c = cell[V]{} }

// String describes an input that is not full, as a suffix to its name.
func (c *counter) String() string {
	switch {
	case !c.known:
		return fmt.Sprintf(" (not closed, after %d values)", c.got)
	case c.want > 1:
		return fmt.Sprintf(" (%d of %d values)", c.got, c.want)
	}
	return ""
}

// An update is something that happens to an input.
type update[V any] struct {
	verb  verb
	value V
	// owned is set if nobody else has the value.
	owned bool
	count int
}

// deliver gives an update to the task for a key, which lives on this rank.
func (in *Input[K, V]) deliver(w *worker, key K, u update[V]) (err error) {
	tt, a := in.template, in.terminal.access
	if u.verb == verbValue && a != reads && !u.owned {
		if u.value, err = in.edge.values.clone(u.value); err != nil {
			return err
		}
	}
	if len(tt.slots) == 1 && a < reduces {
		task, ok := tt.spare.Get().(*simple[K, V])
		if !ok {
			task = &simple[K, V]{input: in}
		}
		task.key, task.value = key, u.value
		w.push(task, tt.priorityOf(key))
		return nil
	}
	task, err := in.gather(key, u)
	if task != nil {
		w.push(task, tt.priorityOf(key))
	}
	return err
}

// gather updates a waiting task, which it may have to make, and returns it if it
// now has all its inputs.
func (in *Input[K, V]) gather(key K, u update[V]) (*instance[K], error) {
	tt := in.template
	s := tt.shardOf(key)
	s.Lock()
	defer s.Unlock()
	task, waited := s.waiting[key]
	if !waited {
		task = tt.instantiate(key)
		if err := task.setCounts(); err != nil {
			return nil, err
		}
	}
	c := task.slots[in.terminal.index].(*cell[V])
	if why := in.apply(c, u); why != "" {
		return nil, badArgument("input %s of task %v %s", in.edge.name, task, why)
	}
	if c.full() {
		task.missing--
	}
	switch {
	case task.missing == 0:
		if waited {
			delete(s.waiting, key)
		}
		return task, nil
	case s.waiting == nil:
		s.waiting = map[K]*instance[K]{key: task}
	case !waited:
		s.waiting[key] = task
	}
	return nil, nil
}

// apply changes a cell, or says why it cannot.
func (in *Input[K, V]) apply(c *cell[V], u update[V]) (why string) {
	switch {
	case u.verb == verbValue && c.full():
		return fmt.Sprintf("got more values than the %d that it takes", c.want)
	case u.verb == verbValue:
		if c.got++; c.got > 1 {
			u.value = in.fold(c.value, u.value)
		}
		c.value = u.value
	case c.known:
		return "was given a count or closed twice"
	case u.verb == verbClose:
		c.want, c.known = c.got, true
	case u.count < c.got:
		return fmt.Sprintf("was told to expect %d values, and has %d", u.count, c.got)
	default:
		c.want, c.known = u.count, true
	}
	return ""
}
