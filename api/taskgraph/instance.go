package taskgraph

import (
	"fmt"
	"slices"
)

// An instance is one task, from its first input until it has run.
type instance[K comparable] struct {
	template *Template[K]
	key      K
	// slots has one element per input, of which missing are not full.
	slots   []slot
	missing int
}

// instantiate returns a task whose inputs are empty.
func (in *Input[K, V]) instantiate(key K) *instance[K] {
	task, ok := in.template.spare.Get().(*instance[K])
	if !ok {
		task = in.allocate()
	}
	task.key, task.missing = key, len(task.slots)
	return task
}

// allocate makes a task, in one piece if it has one input.
func (in *Input[K, V]) allocate() *instance[K] {
	whole := new(struct {
		instance[K]
		first [1]slot
		own   cell[V]
	})
	whole.template, whole.slots = in.template, slices.Grow(whole.first[:0], len(in.template.slots))
	for i, newSlot := range in.template.slots {
		if i == in.terminal.index {
			whole.slots = append(whole.slots, &whole.own)
		} else {
			whole.slots = append(whole.slots, newSlot())
		}
	}
	return &whole.instance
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

// schedule hands a task that has all its inputs to a worker.
func (task *instance[K]) schedule(w *worker) {
	priority := 0
	if p := task.template.Priority; p != nil {
		priority = p(task.key)
	}
	w.push(task, priority)
}

func (task *instance[K]) perform(t *Task) error {
	t.node, t.slots = &task.template.node, task.slots
	return task.template.Body(t, task.key)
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
	var task *instance[K]
	if len(tt.slots) == 1 && a < reduces {
		task = in.instantiate(key)
		task.slots[0].(*cell[V]).value = u.value
	} else if task, err = in.gather(key, u); task == nil {
		return err
	}
	task.schedule(w)
	return nil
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
		task = in.instantiate(key)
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
