package taskgraph_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

// wavefront counts the paths through a grid, each cell from the two before it.
func wavefront(t *mpitest.T, world *mpi.Comm) {
	type at struct {
		row  int8
		name string
		col  int
	}
	const n = 12
	g := tg.New(world, tg.WithWorkers(1+world.Rank()))
	down, right := tg.NewEdge[at, int64](g, "down"), tg.NewEdge[at, int64](g, "right")
	cell := tg.NewTemplate[at](g, "cell")
	above, left := tg.Read(cell, down), tg.Take(cell, right)
	below, beside := tg.Emit(cell, down), tg.Emit(cell, right)
	var corner, ran atomic.Int64
	cell.Body = func(task *tg.Task, k at) error {
		paths := above.Get(task) + left.Get(task)
		if ran.Add(1); k.row < n-1 {
			tg.Send(task, paths, below.To(at{k.row + 1, k.name, k.col}))
		}
		if k.col < n-1 {
			tg.Send(task, paths, beside.To(at{k.row, k.name, k.col + 1}))
		} else if k.row == n-1 {
			corner.Add(paths)
		}
		return nil
	}
	for round := 1; round <= 2; round++ {
		require.NoError(t, run(g, world, func(task *tg.Task) {
			for i := range n {
				tg.Send(task, int64(max(1-i, 0)), down.To(at{0, "grid", i}))
				tg.Send(task, 0, right.To(at{int8(i), "grid", 0}))
			}
		}))
		assert.Equal(t, round*705432, total(t, world, corner.Load()), "22 choose 11")
		assert.Equal(t, round*n*n, total(t, world, ran.Load()))
		assert.Greater(t, int(ran.Load()), round*n*n/world.Size()/2, "the default key map spreads")
	}
}

func TestWavefront(t *testing.T) { mpitest.Run(t, 3, wavefront) }

func TestOnThreadCommunicator(t *testing.T) {
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		require.NoError(t, world.RunThreads(2, func(thread *mpi.Comm) error {
			assert.Equal(t, 1, thread.Channel().CPUs()/max(1, world.Channel().CPUs()/2))
			wavefront(t, thread)
			return nil
		}))
	})
}

// A few tokens wander, split, die and rest, so that all ranks are often idle while a
// message is on its way. A run that ended early would miss tasks, or find the next
// run's.
func TestTerminationIsNeverEarly(t *testing.T) {
	checkTermination(t, terminationRounds, mpitest.Job{Ranks: 4, Only: func(b mpitest.Backend) bool {
		return b.Transport == "" || b.Name == "verbs"
	}})
	// The waves' tree has a third level from ten ranks.
	checkTermination(t, terminationRounds/2, mpitest.Job{Ranks: 11, Only: among("inproc-faults")})
}

func checkTermination(t *testing.T, rounds int, job mpitest.Job) {
	type token struct{ Seed, Life uint64 }
	successors := func(k token) (next []token) {
		r := rand.New(rand.NewPCG(k.Seed, k.Life))
		for range min(k.Life, 1+r.Uint64N(8)/7) {
			next = append(next, token{r.Uint64(), k.Life - 1})
		}
		return next
	}
	var size func(token) int
	size = func(k token) int {
		n := 1
		for _, next := range successors(k) {
			n += size(next)
		}
		return n
	}
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1+world.Rank()%2))
		e, walk := tg.NewEdge[token, []byte](g, "token"), tg.NewTemplate[token](g, "walk")
		in, out := tg.Read(walk, e), tg.Emit(walk, e)
		var ran atomic.Int64
		walk.Body = func(task *tg.Task, k token) error {
			if k.Seed%64 == 0 {
				time.Sleep(200 * time.Microsecond)
			}
			tg.Share(task, in.Get(task), out.To(successors(k)...))
			ran.Add(1)
			return nil
		}
		for round := range uint64(rounds) {
			first := token{mpitest.Seed()<<32 + round, round % 16}
			require.NoError(t, run(g, world, func(task *tg.Task) {
				tg.Share(task, make([]byte, round%3*20_000), e.To(first))
			}))
			require.Equal(t, size(first), total(t, world, ran.Swap(0)), "round %d", round)
		}
	})
}

// terminationRounds is raised by the long tests.
var terminationRounds = 32

func TestRunWithNoTasks(t *testing.T) {
	onHeap(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		assert.NoError(t, tg.New(world).Run(context.Background(), nil))
	})
}

func TestGraphGrowsBetweenRuns(t *testing.T) {
	onHeap(t, 1, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e, ran := tg.NewEdge[int, int](g, "e"), 0
		tt := sink(g, world, e, tg.Read, func(_, v int) { ran += v })
		for round := 1; round <= 3; round++ {
			require.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, 1, e.To(1, 2)) }))
			assert.Equal(t, 2*round, ran)
			tg.Read(tt, e)
		}
	})
}

func TestPriorities(t *testing.T) {
	onHeap(t, 1, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e := tg.NewEdge[int, none](g, "e")
		var order []int
		sink(g, world, e, tg.Read, func(key int, _ none) { order = append(order, key) }).Priority = func(k int) int { return k/10 - 2 }
		require.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, none{}, tg.Dest[none]{}, e.To(20, 1, 40, 21, 30, 2, 41)) }))
		assert.Equal(t, []int{41, 40, 30, 21, 20, 2, 1}, order)
	})
}

// Each task waits for all the others, so every worker has to wake and find one.
func TestAllWorkersRunAtOnce(t *testing.T) {
	const workers = 5
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(workers))
		e := tg.NewEdge[int, none](g, "e")
		var started sync.WaitGroup
		sink(g, world, e, tg.Read, func(int, none) {
			started.Done()
			started.Wait()
		})
		for round := range 20 {
			started.Add(workers)
			require.NoError(t, run(g, world, func(task *tg.Task) {
				time.Sleep(time.Duration(round) * 20 * time.Microsecond)
				for key := range 2 * workers {
					tg.Send(task, none{}, e.To(key))
				}
			}))
		}
	})
}

// The first part ends only once the second has run a task, on another rank.
func TestPartsOverlap(t *testing.T) {
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world)
		in, between := tg.NewEdge[int, none](g, "in"), tg.NewEdge[int, none](g, "between")
		first := tg.NewTemplate[int](g.Part("first"), "task")
		tg.Read(first, in)
		out := tg.Emit(first, between)
		first.KeyMap = cyclic(world)
		first.Body = func(task *tg.Task, _ int) error {
			tg.Send(task, none{}, out.To(1))
			t.Await("second")
			return nil
		}
		sink(g.Part("second"), world, between, tg.Read, func(int, none) { t.Announce("second") })
		assert.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, none{}, in.To(0)) }))
	})
}

// Two ranks flood each other from several goroutines, with little credit.
func TestMutualFlood(t *testing.T) {
	const senders, each = 2, 1500
	job := mpitest.Job{Ranks: 2, Only: among("inproc-faults", "shm", "tcp", "verbs"), Options: []mpi.Option{mpi.WithUnexpectedBudget(64 << 10)}}
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e, got := tg.NewEdge[int, int](g, "e"), 0
		sink(g, world, e, summing(func(int) int { return senders * each }), func(_, sum int) { got = sum })
		require.NoError(t, g.Run(context.Background(), func(task *tg.Task) error {
			t.Parallel(senders, func(int) {
				for i := range each {
					tg.Send(task, i, e.To(1-world.Rank()))
				}
			})
			return nil
		}))
		assert.Equal(t, senders*each*(each-1)/2, got)
	})
}

func TestSenderWaitsForBusyRank(t *testing.T) {
	const messages = 3000
	mpitest.Job{
		Ranks: 2, Only: among("inproc"), Options: []mpi.Option{mpi.WithUnexpectedBudget(64 << 10)},
	}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e, got := tg.NewEdge[int, []byte](g, "e"), int64(0)
		sink(g, world, e, tg.Read, func(int, []byte) { got++ })
		payload := make([]byte, 16<<10)
		require.NoError(t, g.Run(context.Background(), func(task *tg.Task) error {
			if world.Rank() == 1 {
				t.Await("begun")
				time.Sleep(100 * time.Millisecond)
				assert.False(t, t.Announced("sent"))
				return nil
			}
			t.Announce("begun")
			for i := range messages {
				tg.Share(task, payload, e.To(2*i+1))
			}
			t.Announce("sent")
			return nil
		}))
		assert.Equal(t, messages, total(t, world, got))
	})
}

// Values that wait at either end are bounded in bytes, not only in number.
func TestLargeValuesWaitForSlowTasks(t *testing.T) {
	const size, values, mostAhead = 4 << 20, 72, 48
	var done atomic.Int64
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(1))
		e, ahead := tg.NewEdge[int, []byte](g, "e"), 0
		sink(g, world, e, tg.Read, func(int, []byte) {
			time.Sleep(5 * time.Millisecond)
			done.Add(1)
		})
		require.NoError(t, run(g, world, func(task *tg.Task) {
			payload := make([]byte, size)
			for i := range values {
				tg.Share(task, payload, e.To(2*i+1))
				ahead = max(ahead, i-int(done.Load()))
			}
		}))
		assert.LessOrEqual(t, ahead, mostAhead)
	})
}

// checkFlat runs a chain that changes rank every so many tasks, and compares the live
// heap along the way with that at its start.
func checkFlat(t *testing.T, ranks, inputs, tasks int) {
	onHeap(t, ranks, func(t *mpitest.T, world *mpi.Comm) {
		var least, most uint64
		g := tg.New(world)
		link, e := chain(g, inputs, tasks, func(k int) {
			if k%(tasks/5) != 0 {
				return
			}
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			if most = max(most, m.HeapAlloc); k == 0 {
				least = m.HeapAlloc
			}
		})
		link.KeyMap = func(k int) int { return k / 1000 % ranks }
		require.NoError(t, run(g, world, func(task *tg.Task) { tg.Send(task, none{}, e.To(0)) }))
		assert.Less(t, most-least, uint64(256<<10))
	})
}

func TestMemoryFollowsLiveTasks(t *testing.T) {
	checkFlat(t, 1, 1, chainLength)
	checkFlat(t, 2, 2, chainLength/10)
}
