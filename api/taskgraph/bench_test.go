package taskgraph_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
)

// bench times one run of the graph that build makes, from the seed that it returns.
func bench(b *testing.B, ranks, workers int, build func(*tg.Graph, *mpi.Comm) func(*tg.Task), opts ...mpi.Option) {
	b.ReportAllocs()
	require.NoError(b, mpi.Run(ranks, func(world *mpi.Comm) error {
		g := tg.New(world, tg.WithWorkers(workers))
		seed := build(g, world)
		if world.Rank() == 0 {
			b.ResetTimer()
			defer b.StopTimer()
		}
		return run(g, world, seed)
	}, opts...))
}

// BenchmarkLocal times an empty task, from the send that makes it to its end.
func BenchmarkLocal(b *testing.B) {
	for _, workers := range []int{1, 2} {
		for _, inputs := range []int{1, 2} {
			b.Run(fmt.Sprintf("chain/inputs=%d/workers=%d", inputs, workers), func(b *testing.B) {
				bench(b, 1, workers, func(g *tg.Graph, _ *mpi.Comm) func(*tg.Task) {
					_, e := chain(g, inputs, b.N, func(int) {})
					return func(t *tg.Task) { tg.Send(t, none{}, e.To(1)) }
				})
			})
		}
		b.Run(fmt.Sprintf("tree/workers=%d", workers), func(b *testing.B) {
			bench(b, 1, workers, func(g *tg.Graph, _ *mpi.Comm) func(*tg.Task) {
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
		b.Run(fmt.Sprintf("fan/workers=%d", workers), func(b *testing.B) { bench(b, 1, workers, fan(b, 0)) })
	}
}

// fan has the seed make all tasks, on one rank.
func fan(b *testing.B, rank int) func(*tg.Graph, *mpi.Comm) func(*tg.Task) {
	return func(g *tg.Graph, world *mpi.Comm) func(*tg.Task) {
		e := tg.NewEdge[int, none](g, "e")
		sink(g, world, e, tg.Read, func(int, none) {}).KeyMap = func(int) int { return rank }
		return func(t *tg.Task) {
			for k := range b.N {
				tg.Send(t, none{}, e.To(k))
			}
		}
	}
}

// BenchmarkRemote times an empty task that another rank has made.
func BenchmarkRemote(b *testing.B) {
	for _, transport := range []string{"shm", "tcp"} {
		over := mpi.WithTransports(transport)
		b.Run("chain/"+transport, func(b *testing.B) {
			bench(b, 2, 1, func(g *tg.Graph, world *mpi.Comm) func(*tg.Task) {
				link, e := chain(g, 1, b.N, func(int) {})
				link.KeyMap = cyclic(world)
				return func(t *tg.Task) { tg.Send(t, none{}, e.To(1)) }
			}, over)
		})
		b.Run("fan/"+transport, func(b *testing.B) { bench(b, 2, 1, fan(b, 1), over) })
	}
}

// BenchmarkFence times a run with nothing to do, on two ranks.
func BenchmarkFence(b *testing.B) {
	require.NoError(b, mpi.Run(2, func(world *mpi.Comm) (err error) {
		g := tg.New(world)
		for i := 0; i < b.N && err == nil; i++ {
			err = g.Run(b.Context(), nil)
		}
		return err
	}))
}
