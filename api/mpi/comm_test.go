package mpi_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func split(t *mpitest.T, c *mpi.Comm, color, key int) *mpi.Comm {
	part, err := c.Split(color, key)
	require.NoError(t, err)
	return part
}

// members returns the world's number of each rank of c.
func members(t *mpitest.T, world, c *mpi.Comm) []int {
	ranks := make([]int, c.Size())
	require.NoError(t, mpi.Allgather(c, ranks, []int{world.Rank()}))
	require.Equal(t, world.Rank(), ranks[c.Rank()])
	return ranks
}

// requireSeparate checks that no message crosses between the communicators.
func requireSeparate(t *mpitest.T, comms ...*mpi.Comm) {
	sends := make([]mpi.Request, len(comms))
	for i, c := range comms {
		_, right := ring(c)
		sends[i] = mpi.Isend(c, []int{i}, right, 0)
	}
	for i, c := range slices.Backward(comms) {
		var got int
		require.NoError(t, errOf(mpi.Recv(c, mpi.One(&got), mpi.AnySource, mpi.AnyTag)))
		require.Equal(t, i, got)
	}
	require.NoError(t, mpi.WaitAll(sends...))
}

func TestSplit(t *testing.T) {
	mpitest.Run(t, 6, func(t *mpitest.T, c *mpi.Comm) {
		me := c.Rank()
		half := split(t, c, me%2*math.MaxInt, -me)
		require.Equal(t, [][]int{{4, 2, 0}, {5, 3, 1}}[me%2], members(t, c, half))
		requireWorks(t, half)

		// Equal keys keep the parent's order, and extreme ones do not overflow.
		nested := split(t, half, 0, []int{math.MaxInt, math.MinInt, math.MinInt}[half.Rank()])
		require.Equal(t, [][]int{{2, 0, 4}, {3, 1, 5}}[me%2], members(t, c, nested))
		require.Equal(t, members(t, c, nested), members(t, c, dup(t, nested)))

		require.Equal(t, me < 2, firstRanks(t, c, 2) != nil)
		require.Nil(t, split(t, c, mpi.Undefined, 0))
		alone := split(t, c, me, 0)
		require.Equal(t, []int{me}, members(t, c, alone))
		requireSeparate(t, c, half, nested, alone, c.Self(), dup(t, c), dup(t, half), split(t, c, me/3, 0))
	}, mpi.WithDevices(2))
}

func TestGoroutinesEachTakeADup(t *testing.T) {
	const goroutines = 64
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		comms := make([]*mpi.Comm, 3*goroutines)
		for i := range goroutines {
			comms[i] = dup(t, c)
		}
		t.Parallel(goroutines, func(i int) {
			comms[goroutines+i] = dup(t, comms[i])
			comms[2*goroutines+i] = split(t, comms[i], 0, (c.Rank()+i)%3)
			sum, err := mpi.AllreduceOne(comms[2*goroutines+i], i, mpi.Sum)
			require.NoError(t, err)
			require.Equal(t, 3*i, sum)
		})
		requireSeparate(t, comms...)
	}, mpi.WithDevices(2))
}

func TestCommunicatorsNeverRunOut(t *testing.T) {
	mpitest.Job{Ranks: 3, Slowness: scale(1, 4)}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		// A message that outlives its communicator must not turn up in a later one.
		first := dup(t, c)
		stale := mpi.Isend(first, make([]byte, rendezvous), c.Rank(), 0)
		require.NoError(t, first.Free())
		for range scale(500, 100_000) {
			d := dup(t, c)
			requireNoMessage(t, d)
			require.NoError(t, d.Free())
		}
		stale.Cancel()
		require.True(t, cancelled(errOf(stale.Wait())))

		live := make([]*mpi.Comm, scale(300, 10_000))
		for i := range live {
			live[i] = dup(t, c)
		}
		requireSeparate(t, live...)
	})
}
