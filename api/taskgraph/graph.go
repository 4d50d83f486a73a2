package taskgraph

import (
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"sync/atomic"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
)

// A Graph is one rank's copy of a template task graph, or a named part of one.
//
// All ranks build the same graph, in the same order. One goroutine at a time may
// build it, and not while it runs. [Graph.Run] reports mistakes made in building.
type Graph struct {
	*plan
	// parent is nil for the whole graph.
	parent *Graph
	name   string
}

// A plan is what the parts of a graph share.
type plan struct {
	comm    *mpi.Comm
	workers int
	// codec is that of comm when the last run began.
	codec     value.Codec
	parts     []*Graph
	templates []template
	// edges has the prepare method of each.
	edges []func() [2]uint64
	// Messages name inputs by their indexes here.
	inputs []*terminal
	// splits holds a format[V] for each type V given to Split.
	splits map[reflect.Type]any
	// seed stands for the template of the seed task.
	seed    node
	mistake error
	running atomic.Bool
}

// An Option adjusts a graph on one rank.
type Option func(*plan)

// WithWorkers sets how many tasks run at once on this rank. The default is the
// rank's number of CPUs, which suits tasks that do not block.
func WithWorkers(n int) Option {
	return func(p *plan) {
		if p.workers = n; n < 1 {
			p.refuse("%d workers are too few", n)
		}
	}
}

// New returns an empty graph over the ranks of c. It sends nothing, and a graph
// holds nothing that needs closing.
func New(c *mpi.Comm, opts ...Option) *Graph {
	g := &Graph{plan: &plan{comm: c, splits: map[reflect.Type]any{}}}
	g.seed = node{part: g, name: "seed"}
	for _, opt := range opts {
		opt(g.plan)
	}
	return g
}

// Part returns a view of the same graph, for a component to build itself in. Its
// name prefixes those of its templates, which Graphviz draws as a cluster.
func (g *Graph) Part(name string) *Graph {
	part := &Graph{plan: g.plan, parent: g, name: g.qualify(name)}
	g.parts = append(g.parts, part)
	return part
}

func (g *Graph) qualify(name string) string {
	if g.parent == nil {
		return name
	}
	return g.name + "/" + name
}

func badArgument(format string, args ...any) error {
	return fmt.Errorf("%w: %s", mpi.ErrArgument, fmt.Sprintf(format, args...))
}

// refuse records a mistake made in building.
func (p *plan) refuse(format string, args ...any) {
	p.mistake = errors.Join(p.mistake, badArgument(format, args...))
}

// prepare readies the graph for a run, and returns a digest of its structure.
func (p *plan) prepare(workers int) (digest uint64, err error) {
	h, err := fnv.New64a(), p.mistake
	for _, t := range p.templates {
		err = errors.Join(err, t.prepare(workers))
		fmt.Fprintf(h, "%q", t.describe().fullName())
	}
	for _, prepare := range p.edges {
		fmt.Fprint(h, prepare())
	}
	for _, in := range p.inputs {
		fmt.Fprint(h, in.node.id, in.edge.id, in.access)
	}
	return h.Sum64(), err
}
