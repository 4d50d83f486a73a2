package profile_test

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/profile"
	"github.com/gompi/gompi/transport/inproc"
)

// A message is one of a plan that all ranks know.
type message struct{ from, to, count, send, receive int }

// The ways to send and to receive, by the names under which their bytes count.
var (
	sends    = []string{"Send", "Ssend", "Isend"}
	receives = []string{"Recv", "Irecv", "RecvAlloc", "Mrecv"}
)

func (m message) play(c *mpi.Comm, tag int) (pending []mpi.Request) {
	if buf := make([]int32, m.count); c.Rank() == m.from {
		switch sends[m.send] {
		case "Send":
			check(mpi.Send(c, buf, m.to, tag))
		case "Ssend":
			check(mpi.Ssend(c, buf, m.to, tag))
		default:
			pending = append(pending, mpi.Isend(c, buf, m.to, tag))
		}
	}
	if buf := make([]int32, m.count+7); c.Rank() == m.to {
		switch receives[m.receive] {
		case "Recv":
			must(mpi.Recv(c, buf, mpi.AnySource, tag))
		case "Irecv":
			pending = append(pending, mpi.Irecv(c, buf, m.from, tag))
		case "RecvAlloc":
			_, _, err := mpi.RecvAlloc[int32](c, m.from, tag)
			check(err)
		default:
			matched, _, err := mpi.Mprobe[int32](c, m.from, tag)
			check(err)
			must(matched.Recv(buf))
		}
	}
	return pending
}

func TestRandomTrafficIsCountedExactly(t *testing.T) {
	const ranks = 4
	random := rand.New(rand.NewPCG(mpitest.Seed(), 0))
	plan, flows, messages := make([]message, 150), map[[2]int]int64{}, map[[2]int]int64{}
	want := [ranks]tally{{}, {}, {}, {}}
	for i := range plan {
		m := message{random.IntN(ranks), random.IntN(ranks), random.IntN(1 << random.IntN(17)), random.IntN(len(sends)), random.IntN(len(receives))}
		if m.from == m.to {
			m.send = len(sends) - 1
		}
		plan[i] = m
		bytes, pair := int64(4*m.count), [2]int{m.from, m.to}
		want[m.from].add(sends[m.send], 1, bytes)
		if want[m.to].add(receives[m.receive], 1, bytes); receives[m.receive] == "Mrecv" {
			want[m.to].add("Mprobe", 1, 0)
		}
		if messages[pair]++; bytes > 0 {
			flows[pair] += bytes
		}
	}
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		r := run(t, ranks, func(world *mpi.Comm) {
			var pending []mpi.Request
			for tag, m := range plan {
				pending = append(pending, m.play(world, tag)...)
			}
			check(mpi.WaitAll(pending...))
		}, options()...)

		assert.Equal(t, flows, r.flows())
		for i, rank := range r.Ranks {
			assert.Equal(t, want[i], tallyOf(rank, "world"))
			for _, p := range rank.Peers {
				assert.Equal(t, messages[[2]int{i, p.Rank}], p.Messages)
				assert.Equal(t, p.Rank == i, p.Transport == "self")
			}
			for _, op := range operations(rank, "world") {
				assert.LessOrEqual(t, op.Bytes, op.Calls*op.Class)
				assert.True(t, op.Class == 0 || op.Bytes > op.Calls*op.Class/2, "%+v", op)
			}
		}
		assert.Equal(t, messages, r.arrows(t))
	})
}

func TestCollectivesCountTheCallersPart(t *testing.T) {
	const ranks, n = 3, 10
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		r := run(t, ranks, func(world *mpi.Comm) {
			c := must(world.Dup())
			one, all, other := make([]int64, n), make([]int64, ranks*n), make([]int64, ranks*n)
			blocks := &mpi.Blocks[int64]{Data: all, Counts: []int{n, n, n}}
			check(c.Barrier())
			check(c.Barrier())
			check(mpi.Bcast(c, one, 1))
			must(mpi.BcastAlloc(c, one, 1))
			check(mpi.Allreduce(c, one, one, mpi.Sum))
			must(mpi.Iallreduce(c, one, one, mpi.Sum).Wait())
			check(mpi.Gather(c, all, one, 2))
			check(mpi.Scatter(c, one, all, 2))
			check(mpi.Alltoall(c, other, all))
			check(mpi.ReduceScatter(c, one, all, mpi.Sum))
			check(mpi.Allgatherv(c, new(mpi.Blocks[int64]), one[:c.Rank()]))
			check(mpi.Scatterv(c, one, blocks, 0))
			check(mpi.Alltoallv(c, new(mpi.Blocks[int64]), blocks))
			must(mpi.Sendrecv(c, all, (c.Rank()+2)%ranks, 0, one, (c.Rank()+1)%ranks, 0))
			check(must(c.Split(c.Rank()%2, 0)).Barrier())
		}, options()...)

		for i, rank := range r.Ranks {
			one, all := [2]int64{1, 8 * n}, [2]int64{1, 8 * ranks * n}
			assert.Equal(t, tally{"Dup": {1, 0}}, tallyOf(rank, "world"))
			assert.Equal(t, tally{
				"Barrier": {2, 0}, "Bcast": one, "BcastAlloc": one, "Allreduce": one, "Iallreduce": one, "Gather": one, "Scatter": one,
				"Alltoall": all, "ReduceScatter": all, "Allgatherv": {1, int64(8 * i)}, "Scatterv": one, "Alltoallv": all,
				"Sendrecv": one, "Split": {1, 0},
			}, tallyOf(rank, "world/dup1"))
			assert.Equal(t, tally{"Barrier": {1, 0}}, tallyOf(rank, []string{"world/dup1/split1:0", "world/dup1/split1:1"}[i%2]))
		}
	})
}

// Whether by messages or through shared memory, a block crosses each pair once.
func TestCollectivesShowAsTraffic(t *testing.T) {
	const ranks, block, rounds, overhead = 3, 40 << 10, 80, 16 << 10
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		flows := run(t, ranks, func(world *mpi.Comm) {
			dst, src := make([]byte, ranks*block), make([]byte, ranks*block)
			for range rounds {
				check(mpi.Alltoall(world, dst, src))
			}
		}, options()...).flows()
		for from := range ranks {
			for to := range ranks {
				if from != to {
					assert.InDelta(t, rounds*block+overhead/2, flows[[2]int{from, to}], overhead/2, "from %d to %d", from, to)
				}
			}
		}
	})
}

func TestWindowsAreCounted(t *testing.T) {
	const n, overhead = 10000, 1 << 10
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		r := run(t, 3, func(world *mpi.Comm) {
			w := must(mpi.AllocWindow[int64](world, n))
			if buf := make([]int64, n); world.Rank() == 0 {
				for range 3 {
					check(mpi.Put(w, buf, 1, 0))
					check(w.Flush(1))
				}
				check(mpi.Get(w, buf, 2, 0))
				must(mpi.FetchAndOp(w, 1, 1, 0, mpi.AtomicSum))
			}
			check(w.Fence())
			check(w.Free())
		}, options()...)

		assert.Equal(t, tally{
			"Put": {3, 3 * 8 * n}, "Flush": {3, 0}, "Get": {1, 8 * n}, "FetchAndOp": {1, 8}, "Fence": {1, 0}, "Barrier": {2, 0},
		}, tallyOf(r.Ranks[0], "window"))
		assert.InDelta(t, 3*8*n+overhead, r.flows()[[2]int{0, 1}], overhead)
		assert.InDelta(t, 8*n+overhead, r.flows()[[2]int{2, 0}], overhead)
	})
}

func TestLayoutsCountTheirElements(t *testing.T) {
	r := run(t, 2, func(world *mpi.Comm) {
		start := []func(*mpi.Comm, mpi.Layout[int32], int, int) mpi.Request{mpi.IsendLayout[int32], mpi.IrecvLayout[int32]}[world.Rank()]
		must(start(world, mpi.Strided(make([]int32, 100), 10, 2, 5), 1-world.Rank(), 0).Wait())
	})
	assert.Equal(t, tally{"Isend": {1, 80}}, tallyOf(r.Ranks[0], "world"))
	assert.Equal(t, tally{"Irecv": {1, 80}}, tallyOf(r.Ranks[1], "world"))
}

func TestWhatMovesNothingHasNoBytes(t *testing.T) {
	r := run(t, 1, func(world *mpi.Comm) {
		buf := make([]byte, 100)
		check(mpi.Send(world, buf, mpi.ProcNull, 0))
		assert.Error(t, mpi.Send(world, buf, 5, 0))
		_, err := mpi.Isend(world, buf, 5, 0).Wait()
		assert.Error(t, err)
		cancelled := mpi.Irecv(world, buf, 0, 0)
		cancelled.Cancel()
		_, err = cancelled.Wait()
		assert.Error(t, err)
	})
	assert.Equal(t, tally{"Send": {2, 0}, "Isend": {1, 0}, "Irecv": {1, 0}}, tallyOf(r.Ranks[0], "world"))
	assert.Empty(t, r.Ranks[0].Peers)
	assert.Empty(t, r.arrows(t))
}

func TestThreadsAddUpInTheirRank(t *testing.T) {
	r := run(t, 2, func(world *mpi.Comm) {
		check(world.RunThreads(2, func(c *mpi.Comm) error {
			c.SetLabel("threads")
			_, err := mpi.Sendrecv(c, make([]byte, 5), (c.Rank()+3)%4, 0, make([]byte, 5), (c.Rank()+1)%4, 0)
			return err
		}))
	})
	for _, rank := range r.Ranks {
		assert.Equal(t, tally{"Sendrecv": {2, 10}}, tallyOf(rank, "threads"))
	}
	assert.Equal(t, map[[2]int]int64{{0, 0}: 1, {0, 1}: 1, {1, 1}: 1, {1, 0}: 1}, r.arrows(t))
}

func TestCountersNeedNoProfile(t *testing.T) {
	const messages = 100
	refusing := inproc.New(inproc.Faults{Retry: 0.5, Seed: mpitest.Seed()})
	var receiver atomic.Pointer[mpi.Comm]
	require.NoError(t, mpi.Run(2, func(world *mpi.Comm) error {
		assert.False(t, world.Recorded())
		world.StartSpan("phase", "ignored").End()
		if world.Rank() == 0 {
			for receiver.Load() == nil || receiver.Load().Profile().Counters.Sleeps == 0 {
				time.Sleep(time.Millisecond)
			}
			for tag := range messages + 1 {
				check(mpi.Send(world, []byte{1}, 1, messages-tag))
			}
			assert.Positive(t, world.Profile().Counters.Retries)
			assert.Positive(t, world.Profile().Counters.Backlog)
			return nil
		}
		receiver.Store(world)
		for tag := range messages + 1 {
			must(mpi.Recv(world, []byte{0}, 0, tag))
		}
		assert.EqualValues(t, messages, world.Profile().Counters.Unexpected)
		assert.Empty(t, world.Profile().Communicators)
		return nil
	}, mpi.WithBackend(refusing.Backend())))
}

func TestProgramSeesItsOwnFigures(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) {
		must(mpi.Sendrecv(world, make([]byte, 3), 1-world.Rank(), 0, make([]byte, 3), 1-world.Rank(), 0))
		own := world.Profile()
		assert.Equal(t, tally{"Sendrecv": {1, 3}}, tallyOf(own, "world"))
		assert.Equal(t, []profile.Peer{{Rank: 1 - world.Rank(), Transport: "inproc", Messages: 1, Sent: 3}}, own.Peers)
	})
}
