package taskgraph_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
)

// bench times one run of the graph that build makes, from the seed that it returns.
func bench(b *testing.B, workers int, build func(*tg.Graph, *mpi.Comm) func(*tg.Task)) {
	b.ReportAllocs()
	require.NoError(b, mpi.Run(1, func(world *mpi.Comm) error {
		g := tg.New(world, tg.WithWorkers(workers))
		seed := build(g, world)
		b.ResetTimer()
		defer b.StopTimer()
		return run(g, world, seed)
	}))
}

// BenchmarkLocal times an empty task, from the send that makes it to its end.
// bench/graphbench has those that take several ranks.
func BenchmarkLocal(b *testing.B) {
	for _, workers := range []int{1, 2} {
		for _, inputs := range []int{1, 2} {
			b.Run(fmt.Sprintf("chain/inputs=%d/workers=%d", inputs, workers), func(b *testing.B) {
				bench(b, workers, func(g *tg.Graph, _ *mpi.Comm) func(*tg.Task) {
					_, e := chain(g, inputs, b.N, func(int) {})
					return func(t *tg.Task) { tg.Send(t, none{}, e.To(1)) }
				})
			})
		}
		b.Run(fmt.Sprintf("tree/workers=%d", workers), func(b *testing.B) {
			bench(b, workers, func(g *tg.Graph, _ *mpi.Comm) func(*tg.Task) {
				e, tt := tg.NewEdge[int, none](g, "children"), tg.NewTemplate[int](g, "node")
				tg.Read(tt, e)
				out := tg.Emit(tt, e)
				tt.Body = func(t *tg.Task, k int) error {
					if 2*k < b.N {
						tg.Send(t, none{}, out.To(2*k, 2*k+1))
					}
					return nil
				}
				return func(t *tg.Task) { tg.Send(t, none{}, e.To(1)) }
			})
		})
		b.Run(fmt.Sprintf("fan/workers=%d", workers), func(b *testing.B) {
			bench(b, workers, func(g *tg.Graph, world *mpi.Comm) func(*tg.Task) {
				e := tg.NewEdge[int, none](g, "e")
				sink(g, world, e, tg.Read, func(int, none) {})
				return func(t *tg.Task) {
					for k := range b.N {
						tg.Send(t, none{}, e.To(k))
					}
				}
			})
		})
	}
}
