package main

import (
	"context"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	tg "github.com/gompi/gompi/api/taskgraph"
)

// A step is the key of a task that changes tile (I, J), for the K-th term of its sum.
// Between components, K is zero.
type step struct{ I, J, K int }

type (
	edge     = tg.Edge[step, *mat.Dense]
	template = tg.Template[step]
	dest     = tg.Dest[*mat.Dense]
)

// A component builds a graph that takes each tile from one edge, and sends what
// becomes of it to another.
type component func(b builder, in, out *edge)

// A builder adds to one part of a graph.
type builder struct {
	*matrix
	graph *tg.Graph
	// stage counts the components before it, whose tasks are more urgent.
	stage int
}

func (b builder) part(name string) builder {
	b.graph = b.graph.Part(name)
	return b
}

func (b builder) edge(name string) *edge { return tg.NewEdge[step, *mat.Dense](b.graph, name) }

// template adds one whose tasks run where their tiles live. Those further left, and
// then those further up, are nearer to the critical path.
func (b builder) template(name string) *template {
	tt := tg.NewTemplate[step](b.graph, name)
	tt.KeyMap = b.owner
	tt.Priority = func(s step) int { return -((b.stage*b.count+s.J)*b.count + s.I) }
	return tt
}

// compose joins components, and returns their graph and the edge into it. The last
// one's tiles replace those of m.
func (m *matrix) compose(components []component) (*tg.Graph, *edge) {
	g := tg.New(m.world)
	tg.Split(g,
		func(t *mat.Dense) (int, []float64) { return t.RawMatrix().Rows, t.RawMatrix().Data },
		func(rows int, data []float64) *mat.Dense { return mat.NewDense(rows, len(data)/rows, data) })
	b := builder{matrix: m, graph: g}
	first := b.edge("tiles")
	last := first
	for _, build := range components {
		next := b.edge("tiles")
		build(b, last, next)
		last = next
		b.stage++
	}
	store := b.template("store")
	result := tg.Read(store, last)
	store.Body = func(t *tg.Task, s step) error {
		m.tiles[s.I][s.J] = result.Get(t)
		return nil
	}
	return g, first
}

// apply runs the matrix through components.
func (m *matrix) apply(components ...component) error {
	g, in := m.compose(components)
	return g.Run(context.Background(), func(t *tg.Task) error {
		m.eachTile(func(i, j int, tile *mat.Dense) {
			m.tiles[i][j] = nil
			tg.Move(t, tile, in.To(step{I: i, J: j}))
		})
		return nil
	})
}

// row returns step k of the tiles (i, from) to (i, to-1).
func row(i, from, to, k int) (steps []step) {
	for j := from; j < to; j++ {
		steps = append(steps, step{i, j, k})
	}
	return steps
}

// column returns step k of the tiles (from, j) to (to-1, j).
func column(from, to, j, k int) (steps []step) {
	for i := from; i < to; i++ {
		steps = append(steps, step{i, j, k})
	}
	return steps
}

func triangle(t *mat.Dense) blas64.Triangular {
	g := t.RawMatrix()
	return blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: g.Rows, Stride: g.Stride, Data: g.Data}
}

func mirrored(t *mat.Dense) blas64.Symmetric {
	g := t.RawMatrix()
	return blas64.Symmetric{Uplo: blas.Lower, N: g.Rows, Stride: g.Stride, Data: g.Data}
}
