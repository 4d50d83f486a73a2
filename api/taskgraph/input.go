package taskgraph

import "fmt"

// An Input is a terminal through which a template's tasks get a value each.
type Input[K comparable, V any] struct {
	terminal *terminal
	// id is its index in the graph.
	id       int
	template *Template[K]
	edge     *Edge[K, V]
	fold     func(sum, v V) V
}

// An access is what a terminal does with its values.
type access uint8

const (
	reads access = iota
	takes
	reduces
	// awaits is reduces, but tasks tell when the input is full.
	awaits
	emits
)

// Read gives a template an input whose values its tasks must not change, so that
// they can share them. They may keep one, and pass it on with [Share] or [Send].
func Read[K comparable, V any](tt *Template[K], e *Edge[K, V]) *Input[K, V] {
	return newInput(tt, e, reads, one)
}

// Take gives a template an input whose values its tasks own. They may change one,
// and pass it on with [Move].
func Take[K comparable, V any](tt *Template[K], e *Edge[K, V]) *Input[K, V] {
	return newInput(tt, e, takes, one)
}

func one[K any](K) int { return 1 }

// Reduce gives a template an input that folds any number of values for a key into
// one, in the order of their arrival. Fold owns both its arguments, and the task
// owns the result, which is V's zero value if none came.
//
// The input is full once it has count(key) values. If count is nil, tasks tell it
// when, by [Expect] or [Close].
func Reduce[K comparable, V any](tt *Template[K], e *Edge[K, V], fold func(sum, v V) V, count func(key K) int) *Input[K, V] {
	in := newInput(tt, e, reduces, count)
	if count == nil {
		in.terminal.access = awaits
	}
	if in.fold = fold; fold == nil {
		tt.part.refuse("%v has no function to fold with", in.terminal)
	}
	return in
}

func newInput[K comparable, V any](tt *Template[K], e *Edge[K, V], a access, count func(K) int) *Input[K, V] {
	in := &Input[K, V]{terminal: attach(&tt.node, &e.arc, a, &tt.inputs), id: len(tt.part.inputs), template: tt, edge: e}
	tt.slots, tt.counts = append(tt.slots, func() slot { return new(cell[V]) }), append(tt.counts, count)
	in.terminal.receiver, in.terminal.arrive = receiver[V](in.receive), in.arrive
	tt.part.inputs, e.inputs = append(tt.part.inputs, in.terminal), append(e.inputs, in)
	return in
}

// Get returns the input's value for a running task of its template.
func (in *Input[K, V]) Get(t *Task) V {
	if t.node != in.terminal.node {
		panic(fmt.Sprintf("%v is read by a task that is not one of its own", in.terminal))
	}
	if task, ok := t.job.(*simple[K, V]); ok {
		return task.value
	}
	return t.slots[in.terminal.index].(*cell[V]).value
}
