package taskgraph

import (
	"fmt"
	"reflect"

	"github.com/gompi/gompi/api/internal/wire"
)

// An Edge carries values of type V to tasks with keys of type K. It joins any
// number of outputs to any number of inputs, each of which gets every value.
// Where only the order of tasks matters, V is struct{}.
//
// Values with no pointers, strings, slices of elements with no pointers, and structs
// of these travel as they are, and their large slices without a copy. Other types
// use the communicator's codec (see package value), unless they are [Split].
type Edge[K comparable, V any] struct {
	arc
	inputs []*Input[K, V]
	keys   *wire.Format[K]
	values format[V]
	// seeded is the output of the seed.
	seeded Output[K, V]
}

// An arc is the part of an edge that does not depend on its types.
type arc struct {
	plan *plan
	id   int
	name string
}

// NewEdge adds an edge to a graph. Its name appears in errors and drawings.
func NewEdge[K comparable, V any](g *Graph, name string) *Edge[K, V] {
	e := &Edge[K, V]{arc: arc{g.plan, len(g.edges), name}, keys: wire.For[K](), values: wireFormat[V](g.plan)}
	e.seeded, g.edges = Output[K, V]{&g.seed, e}, append(g.edges, e.prepare)
	return e
}

// prepare readies e for a run, and returns the signatures of its types.
func (e *Edge[K, V]) prepare() [2]uint64 {
	if split, ok := e.plan.splits[reflect.TypeFor[V]()]; ok {
		e.values = split.(format[V])
	}
	return [2]uint64{e.keys.Signature, e.values.signature}
}

// To names tasks for a seed to send to. Other tasks use an [Output].
func (e *Edge[K, V]) To(keys ...K) Dest[V] { return e.seeded.To(keys...) }

// A terminal is where an edge meets a template.
type terminal struct {
	node *node
	edge *arc
	// index is its place among the template's inputs or outputs.
	index  int
	access access
	// receiver is an input's receiver[V].
	receiver any
	// arrive delivers a message whose first task is at this input.
	arrive func(w *worker, h head, m *wire.Message) error
}

func (t *terminal) String() string {
	return fmt.Sprintf("input %s of template %s", t.edge.name, t.node.fullName())
}

// attach puts a new terminal between a template and an edge, and adds it to list.
func attach(n *node, e *arc, a access, list *[]*terminal) *terminal {
	if e.plan != n.part.plan {
		n.part.refuse("edge %s and template %s belong to different graphs", e.name, n.fullName())
	}
	t := &terminal{node: n, edge: e, index: len(*list), access: a}
	*list = append(*list, t)
	return t
}

// An Output is a terminal through which a template's tasks send to an edge.
type Output[K comparable, V any] struct {
	from *node
	edge *Edge[K, V]
}

// Emit gives a template an output to an edge.
func Emit[From, K comparable, V any](tt *Template[From], e *Edge[K, V]) *Output[K, V] {
	attach(&tt.node, &e.arc, emits, &tt.outputs)
	return &Output[K, V]{&tt.node, e}
}

// To names the tasks with these keys, at each input of the output's edge.
func (out *Output[K, V]) To(keys ...K) Dest[V] {
	return Dest[V]{(*typedOutlet[K, V])(out), pack(keys, out.edge.keys.Plain())}
}
