package mpi_test

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/internal/racesync"
)

func alloc[T any](t *mpitest.T, c *mpi.Comm, n int) []T {
	buf, err := mpi.Alloc[T](c, n)
	require.NoError(t, err)
	require.Len(t, buf, n)
	return buf
}

func TestAllocMemoryTravels(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		peer := 1 - c.Rank()
		for tag, n := range []int{inline, rendezvous, 1<<20 + 1, rendezvous} {
			out, in := alloc[byte](t, c, n+5), alloc[byte](t, c.Self(), n+7)
			requireZero(t, out)
			requireZero(t, in)
			for _, src := range [][]byte{out[5:], make([]byte, n)} {
				for _, dst := range [][]byte{in[7:], make([]byte, n)} {
					clear(dst)
					require.NoError(t, errOf(mpi.Sendrecv(c, dst, peer, tag, mpitest.Fill(src, tag+c.Rank()), peer, tag)))
					mpitest.RequirePayload(t, dst, n, tag+peer)
				}
			}
			requireZero(t, in[:7])
			require.NoError(t, mpi.Free(c, in))
			require.NoError(t, mpi.Free(c, out[:0]))
		}
	})
}

func TestAllocAndFreeCheckTheirArguments(t *testing.T) {
	var stale []int64
	mpitest.Guard(t, func() {
		require.NoError(t, mpi.Run(1, func(c *mpi.Comm) (err error) {
			for _, n := range []int{-1, math.MaxInt, math.MaxInt/8 + 1} {
				assert.ErrorIs(t, errOf(mpi.Alloc[int64](c, n)), mpi.ErrArgument)
			}
			assert.Error(t, errOf(mpi.Alloc[byte](c, math.MaxInt)))

			empty, err := mpi.Alloc[int64](c, 0)
			assert.NoError(t, err)
			assert.NoError(t, mpi.Free(c, empty))

			if stale, err = mpi.Alloc[int64](c, 1000); err != nil {
				return err
			}
			assert.ErrorIs(t, mpi.Free(c, make([]int64, 1000)), mpi.ErrArgument)
			assert.ErrorIs(t, mpi.Free(c, stale[1:]), mpi.ErrArgument)
			assert.NoError(t, mpi.Free(c, stale))
			assert.ErrorIs(t, mpi.Free(c, stale), mpi.ErrArgument)
			return nil
		}))
	})
	runtime.GC()
	require.NotPanics(t, func() { stale[999]++ }, "a stale slice, after its rank has closed")
}

func TestOne(t *testing.T) {
	x := 1
	mpi.One(&x)[0]++
	require.Equal(t, []int{2}, mpi.One(&x))
	require.Empty(t, mpi.One[int](nil))
}

// The stack moves while the receive is pending, so its buffer must have escaped.
func TestLocalVariableAsBuffer(t *testing.T) {
	var grow func(depth int) byte
	grow = func(depth int) byte {
		var frame [1024]byte
		if depth > 0 {
			frame[depth] = grow(depth - 1)
		}
		return frame[depth]
	}
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		var got int
		r := mpi.Irecv(c, mpi.One(&got), 1-c.Rank(), 0)
		grow(1000)
		barrier(t, c)
		require.NoError(t, mpi.Send(c, []int{42}, 1-c.Rank(), 0))
		wait(t, r)
		require.Equal(t, 42, got)
	})
}

func TestCallsAllocateNothing(t *testing.T) {
	if racesync.Enabled {
		t.Skip("the race detector allocates, and makes pools drop items")
	}
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		warm(t, c)
		peer := 1 - c.Rank()
		out, in := make([]byte, rendezvous), make([]byte, rendezvous)
		var n int
		pingPong := func(send func(*mpi.Comm, []byte, int, int) error, recv func() error) func() error {
			return func() error {
				if c.Rank() == 0 {
					return cmp.Or(send(c, out[:n], peer, 0), recv())
				}
				return cmp.Or(recv(), send(c, out[:n], peer, 0))
			}
		}
		recv := func() error { return errOf(mpi.Recv(c, in, peer, 0)) }
		small := []int{inline}
		for _, call := range []struct {
			name  string
			sizes []int
			f     func() error
		}{
			{"Send", protocols, pingPong(mpi.Send, recv)},
			{"Ssend", small, pingPong(mpi.Ssend, recv)},
			{"wildcards", small, pingPong(mpi.Send, func() error { return errOf(mpi.Recv(c, in, mpi.AnySource, mpi.AnyTag)) })},
			{"Probe", []int{inline, eager}, pingPong(mpi.Send, func() error { return cmp.Or(errOf(mpi.Probe[byte](c, peer, 0)), recv()) })},
			{"Mprobe", small, pingPong(mpi.Send, func() error {
				m, _, err := mpi.Mprobe[byte](c, peer, 0)
				return cmp.Or(err, errOf(m.Recv(in)))
			})},
			{"Iprobe", small, func() error { return errOf2(mpi.Iprobe[byte](c, peer, 1)) }},
			{"WaitAll", small, func() error { return mpi.WaitAll(mpi.Irecv(c, in, peer, 0), mpi.Isend(c, out[:n], peer, 0)) }},
			{"WaitAny", small, func() error {
				reqs := []mpi.Request{mpi.Irecv(c, in, peer, 0), mpi.Isend(c, out[:n], peer, 0)}
				return cmp.Or(errOf2(mpi.WaitAny(reqs...)), errOf2(mpi.WaitAny(reqs...)))
			}},
			{"Sendrecv", protocols, func() error { return errOf(mpi.Sendrecv(c, in, peer, 0, out[:n], peer, 0)) }},
			{"to self", protocols, func() error { return errOf(mpi.Sendrecv(c, in, c.Rank(), 0, out[:n], c.Rank(), 0)) }},
		} {
			for _, n = range call.sizes {
				assert.Zero(t, allocations(t, c, call.f), "%s of %d bytes", call.name, n)
			}
		}
	})
}

func TestSmallCollectivesAllocateNothing(t *testing.T) {
	if racesync.Enabled {
		t.Skip("the race detector allocates, and makes pools drop items")
	}
	only := func(b mpitest.Backend) bool { return b.Name == "shm" || b.Name == "tcp" }
	for _, ranks := range []int{2, 3} {
		// A waiter that goes to sleep allocates, which only load would make it do.
		mpitest.Job{Ranks: ranks, Options: []mpi.Option{mpi.WithSpin(time.Second)}, Only: only}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
			warm(t, c)
			one, other, all, others := make([]int, 1), make([]int, 1), make([]int, ranks), make([]int, ranks)
			counts := slices.Repeat([]int{1}, ranks)
			for i, f := range []func() error{
				func() error { return mpi.Bcast(c, one, 1) },
				func() error { return mpi.Reduce(c, one, other, mpi.Sum, 1) },
				func() error { return mpi.Allreduce(c, one, other, mpi.Sum) },
				func() error { return errOf(mpi.AllreduceOne(c, 1.5, mpi.Sum)) },
				func() error { return mpi.ReduceScatter(c, one, all, mpi.Sum) },
				func() error { return mpi.ReduceScatterv(c, one, all, mpi.Sum) },
				func() error { return cmp.Or(mpi.Scan(c, one, other, mpi.Sum), mpi.Exscan(c, one, other, mpi.Sum)) },
				func() error { return cmp.Or(mpi.Gather(c, all, one, 1), mpi.Scatter(c, one, all, 1)) },
				func() error { return cmp.Or(mpi.Allgather(c, all, one), mpi.Alltoall(c, all, others)) },
				func() error {
					dst, src := mpi.Blocks[int]{Data: all, Counts: counts}, mpi.Blocks[int]{Data: others, Counts: counts}
					return cmp.Or(mpi.Gatherv(c, &dst, one, 1), mpi.Scatterv(c, one, &src, 1),
						mpi.Allgatherv(c, &dst, one), mpi.Alltoallv(c, &dst, &src))
				},
			} {
				// The barrier keeps a rank from running ahead, which would grow the pools.
				inStep := func() error { return cmp.Or(f(), c.Barrier()) }
				assert.Zero(t, allocations(t, c, inStep), "call %d on %d ranks", i, ranks)
			}
		})
	}
}

// allocations returns the process's allocations per call of f, rounded down. Unlike
// [testing.AllocsPerRun], it leaves GOMAXPROCS alone, so all ranks can use it.
func allocations(t *mpitest.T, c *mpi.Comm, f func() error) uint64 {
	const calls = 50
	var stats [4]runtime.MemStats
	for i := range stats { // The first round fills the pools, and any may find a peak.
		barrier(t, c)
		for range calls {
			if err := f(); err != nil {
				require.NoError(t, err)
			}
		}
		runtime.ReadMemStats(&stats[i])
	}
	barrier(t, c)
	least := uint64(math.MaxUint64)
	for i := range stats[1:] {
		least = min(least, stats[i+1].Mallocs-stats[i].Mallocs)
	}
	return least / calls
}
