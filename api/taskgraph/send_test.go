package taskgraph_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

// Every task sees the value as it was sent, although takers and the callers of Send
// overwrite theirs, and no copy is made that can be avoided. Even keys are local.
func TestCopies(t *testing.T) {
	type verb = func(*tg.Task, []byte, ...tg.Dest[[]byte])
	send, share, move := tg.Send[[]byte], tg.Share[[]byte], tg.Move[[]byte]
	const small, large = 100, 100_000
	cases := []struct {
		name            string
		verb            verb
		size            int
		readers, takers []int
		// originals counts the tasks that get the sender's memory, and distinct the
		// memories that each rank's tasks get.
		originals int
		distinct  [2]int
	}{
		{"send", send, large, []int{0, 2, 1, 3}, nil, 0, [2]int{1, 1}},
		{"send", send, small, []int{0}, []int{0, 1}, 0, [2]int{2, 1}},
		{"share", share, large, []int{0, 2, 1, 3}, nil, 2, [2]int{1, 1}},
		{"share", share, large, []int{0, 1}, []int{0, 1}, 1, [2]int{2, 2}},
		{"share", share, small, nil, []int{0}, 0, [2]int{1, 0}},
		{"move", move, large, nil, []int{0}, 1, [2]int{1, 0}},
		{"move", move, large, nil, []int{0, 2, 4}, 1, [2]int{3, 0}},
		{"move", move, large, []int{0}, []int{2}, 1, [2]int{2, 0}},
		{"move", move, large, nil, []int{0, 1, 3}, 0, [2]int{1, 2}},
		{"move", move, small, []int{1}, []int{0}, 1, [2]int{1, 1}},
	}
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		for id, c := range cases {
			g := tg.New(world, tg.WithWorkers(2))
			read, taken := tg.NewEdge[int, []byte](g, "read"), tg.NewEdge[int, []byte](g, "taken")
			var mu sync.Mutex
			holders := map[*byte]int{}
			look := func(_ int, v []byte) {
				mpitest.RequirePayload(t, v, c.size, id)
				mu.Lock()
				defer mu.Unlock()
				holders[&v[0]]++
			}
			sink(g, world, read, tg.Read, look)
			sink(g, world, taken, tg.Take, func(k int, v []byte) {
				look(k, v)
				clear(v)
			})
			v := mpitest.Payload(c.size, id)
			require.NoError(t, run(g, world, func(task *tg.Task) {
				if c.verb(task, v, taken.To(c.takers...), read.To(c.readers...)); c.name == "send" {
					clear(v)
				}
			}))
			assert.Equal(t, c.originals, total(t, world, int64(holders[&v[0]])), "case %d", id)
			assert.Len(t, holders, c.distinct[world.Rank()], "case %d", id)
		}
	})
}

type tile struct {
	rows int
	data *[]float64
}

// A broadcast through two edges with different keys is split once, and joined once on
// each other rank.
func TestSplitBroadcast(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world)
		byNumber, byName := tg.NewEdge[int, tile](g, "by number"), tg.NewEdge[string, tile](g, "by name")
		var splits, joins, ran atomic.Int64
		tg.Split(g, func(v tile) (int, []float64) {
			splits.Add(1)
			return v.rows, *v.data
		}, func(rows int, data []float64) tile {
			joins.Add(1)
			return tile{rows, &data}
		})
		data := make([]float64, 3000)
		data[len(data)-1] = 7
		check := func(_ int, v tile) {
			assert.True(t, v.rows == 300 && slices.Equal(data, *v.data))
			ran.Add(1)
		}
		sink(g, world, byNumber, tg.Read, check)
		named := tg.NewTemplate[string](g, "named")
		in := tg.Read(named, byName)
		named.Body = func(task *tg.Task, _ string) error {
			check(0, in.Get(task))
			return nil
		}
		require.NoError(t, run(g, world, func(task *tg.Task) {
			tg.Share(task, tile{300, &data}, byNumber.To(0, 1, 2, 3, 4, 5), byName.To("", "a", "bc", string(make([]byte, 20_000))))
		}))
		assert.Equal(t, 10, total(t, world, ran.Load()))
		assert.Equal(t, 1, total(t, world, splits.Load()))
		assert.EqualValues(t, min(world.Rank(), 1), joins.Load())
	})
}

func TestValuesThatNeedACodec(t *testing.T) {
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e, ran := tg.NewEdge[int, map[string][]int](g, "e"), 0
		sink(g, world, e, tg.Take, func(_ int, v map[string][]int) {
			assert.Equal(t, map[string][]int{"a": {1, 2}}, v)
			v["a"][0]++
			ran++
		})
		require.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, map[string][]int{"a": {1, 2}}, e.To(0, 1, 2, 3)) }))
		assert.Equal(t, 2, ran)
	})
}

func TestKeysThatNeedACodec(t *testing.T) {
	type key [100]string
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world)
		e, tt := tg.NewEdge[key, none](g, "e"), tg.NewTemplate[key](g, "t")
		tg.Read(tt, e)
		var got key
		tt.KeyMap = func(key) int { return 1 }
		tt.Body = func(_ *tg.Task, k key) error {
			got = k
			return nil
		}
		require.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, none{}, e.To(key{99: "last"})) }))
		assert.Equal(t, []key{{}, {99: "last"}}[world.Rank()], got)
	})
}
