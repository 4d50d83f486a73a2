package taskgraph_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

type none = struct{}

// run runs g with a seed on rank 0.
func run(g *tg.Graph, world *mpi.Comm, seed func(t *tg.Task)) error {
	return g.Run(context.Background(), func(t *tg.Task) error {
		if world.Rank() == 0 {
			seed(t)
		}
		return nil
	})
}

func among(names ...string) func(mpitest.Backend) bool {
	return func(b mpitest.Backend) bool { return slices.Contains(names, b.Name) }
}

// onHeap runs body on ranks that are goroutines, for what no back end affects.
func onHeap(t *testing.T, ranks int, body mpitest.Body) {
	mpitest.Job{Ranks: ranks, Only: among("inproc")}.Run(t, body)
}

func total(t *mpitest.T, world *mpi.Comm, n int64) int {
	sum, err := mpi.AllreduceOne(world, n, mpi.Sum)
	require.NoError(t, err)
	return int(sum)
}

func add(a, b int) int { return a + b }

// cyclic puts key k on rank k, modulo their number.
func cyclic(world *mpi.Comm) func(int) int { return func(k int) int { return k % world.Size() } }

// sink adds a template with the cyclic key map, whose tasks call f on the value of
// the input that open gives it.
func sink[V any](g *tg.Graph, world *mpi.Comm, e *tg.Edge[int, V],
	open func(*tg.Template[int], *tg.Edge[int, V]) *tg.Input[int, V], f func(key int, v V),
) *tg.Template[int] {
	tt := tg.NewTemplate[int](g, "sink")
	in := open(tt, e)
	tt.KeyMap = cyclic(world)
	tt.Body = func(t *tg.Task, key int) error {
		f(key, in.Get(t))
		return nil
	}
	return tt
}

// summing opens an input that adds its values up.
func summing(count func(int) int) func(*tg.Template[int], *tg.Edge[int, int]) *tg.Input[int, int] {
	return func(tt *tg.Template[int], e *tg.Edge[int, int]) *tg.Input[int, int] {
		return tg.Reduce(tt, e, add, count)
	}
}

// chain adds a template with that many inputs, whose task k starts task k+1 up to last.
func chain(g *tg.Graph, inputs, last int, visit func(key int)) (*tg.Template[int], *tg.Edge[int, none]) {
	e, tt := tg.NewEdge[int, none](g, "next"), tg.NewTemplate[int](g, "link")
	for range inputs {
		tg.Read(tt, e)
	}
	next := tg.Emit(tt, e)
	tt.Body = func(t *tg.Task, k int) error {
		if visit(k); k < last {
			tg.Send(t, none{}, next.To(k+1))
		}
		return nil
	}
	return tt, e
}
