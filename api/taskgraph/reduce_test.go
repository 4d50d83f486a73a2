package taskgraph_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestReduceByCount(t *testing.T) {
	const keys = 6
	mpitest.Job{Ranks: 3, Only: mpitest.InProcess}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(2))
		fixed, told := tg.NewEdge[int, int](g, "fixed"), tg.NewEdge[int, int](g, "told")
		tt := tg.NewTemplate[int](g, "sum")
		a, b := tg.Reduce(tt, fixed, add, func(k int) int { return 3 * k }), tg.Reduce(tt, told, add, nil)
		var ran [keys]int64
		tt.Body = func(task *tg.Task, k int) error {
			assert.Equal(t, [2]int{k * (1 + 2 + 3), k * 30}, [2]int{a.Get(task), b.Get(task)})
			ran[k]++
			return nil
		}
		require.NoError(t, g.Run(context.Background(), func(task *tg.Task) error {
			for k := range keys {
				if k%3 == world.Rank() {
					tg.Expect(task, 3*k, told.To(k))
				}
				for range k {
					tg.Send(task, 1+world.Rank(), fixed.To(k))
					tg.Send(task, 10, told.To(k))
				}
			}
			return nil
		}))
		for _, n := range ran {
			assert.Equal(t, 1, total(t, world, n))
		}
	})
}

// Each rank in turn sends a large value, which is slow, and a small message to the
// next. The last closes the input.
func TestCloseFollowsEarlierValuesOfAllRanks(t *testing.T) {
	const ranks, keys, size = 3, 9, 100_000
	mpitest.Run(t, ranks, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(2))
		baton, pieces := tg.NewEdge[int, none](g, "baton"), tg.NewEdge[int, []byte](g, "pieces")
		relay := tg.NewTemplate[int](g, "relay")
		tg.Read(relay, baton)
		next, out := tg.Emit(relay, baton), tg.Emit(relay, pieces)
		relay.KeyMap = cyclic(world)
		relay.Body = func(task *tg.Task, k int) error {
			if tg.Move(task, make([]byte, size), out.To(k/ranks)); k%ranks < ranks-1 {
				tg.Send(task, none{}, next.To(k+1))
			} else {
				tg.Close(task, out.To(k/ranks))
			}
			return nil
		}
		var lengths sync.Map
		sink(g, world, pieces, func(tt *tg.Template[int], e *tg.Edge[int, []byte]) *tg.Input[int, []byte] {
			return tg.Reduce(tt, e, func(a, b []byte) []byte { return append(a, b...) }, nil)
		}, func(k int, all []byte) { lengths.Store(k, len(all)) })
		require.NoError(t, run(g, world, func(task *tg.Task) {
			for k := range keys {
				tg.Send(task, none{}, baton.To(k*ranks))
			}
			tg.Close(task, pieces.To(keys))
		}))
		for k := world.Rank(); k <= keys; k += ranks {
			length, _ := lengths.Load(k)
			assert.Equal(t, ranks*size*min(keys-k, 1), length, "key %d", k)
		}
	})
}
