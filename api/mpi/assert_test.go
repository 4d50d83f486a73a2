package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

const allAssertions = mpi.NoAnySource | mpi.NoAnyTag | mpi.AllowOvertaking

// requireKeepsWhatIsLeft sends numbered messages between all pairs, and receives
// them with every wildcard that the assertions allow.
func requireKeepsWhatIsLeft(t *mpitest.T, parent *mpi.Comm, a mpi.Assertion) {
	const tags, each = 3, 2
	c, err := parent.DupWith(a)
	require.NoError(t, err)
	open := func(given mpi.Assertion, exact int) int {
		if a&given != 0 {
			return exact
		}
		return mpi.AnyTag
	}
	var sends []mpi.Request
	for dest := range c.Size() {
		for i := range tags * each {
			buf := make([]int, 1+(dest+i)%3/2*10_000)
			buf[0] = i
			sends = append(sends, mpi.Isend(c, buf, dest, i%tags))
		}
	}
	got := make([][]int, c.Size())
	for i := range tags * each {
		for source := range c.Size() {
			buf, s, err := mpi.RecvAlloc[int](c, open(mpi.NoAnySource, source), open(mpi.NoAnyTag, i%tags))
			require.NoError(t, err)
			require.Equal(t, buf[0]%tags, s.Tag)
			got[s.Source] = append(got[s.Source], buf[0])
		}
	}
	require.NoError(t, mpi.WaitAll(sends...))
	for _, numbers := range got {
		require.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5}, numbers)
		for i, earlier := range numbers {
			for _, later := range numbers[i:] {
				ordered := a&mpi.AllowOvertaking == 0 && (a&mpi.NoAnyTag == 0 || earlier%tags == later%tags)
				require.False(t, ordered && earlier > later, "order %v under %b", numbers, a)
			}
		}
	}
	barrier(t, c)
	_, _, err = mpi.Iprobe[byte](c, mpi.AnySource, 0)
	require.Equal(t, a&mpi.NoAnySource != 0, err != nil, err)
	if a&mpi.NoAnyTag != 0 {
		require.ErrorIs(t, errOf(mpi.Recv[int](c, nil, 0, mpi.AnyTag)), mpi.ErrArgument)
	}
}

func TestAssertions(t *testing.T) {
	body := func(t *mpitest.T, world *mpi.Comm) {
		onThreads(t, world, 1+world.Rank(), func(c *mpi.Comm) { requireKeepsWhatIsLeft(t, c, allAssertions) })
		for a := range allAssertions + 1 {
			requireKeepsWhatIsLeft(t, world, a)
		}
	}
	mpitest.Job{Ranks: 2, Only: mpitest.InProcess, Options: []mpi.Option{mpi.WithDevices(3)}}.Run(t, body)
	t.Run("unequal", func(t *testing.T) {
		unequal := func(rank int) []mpi.Option { return []mpi.Option{mpi.WithDevices(2 + rank)} }
		mpitest.Job{Ranks: 2, RankOptions: unequal}.Run(t, body)
	})
}

func TestBadAssertions(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		require.ErrorIs(t, errOf(world.DupWith(mpi.Assertion(world.Rank()))), mpi.ErrMismatch)
		require.ErrorIs(t, errOf(world.DupWith(1<<7)), mpi.ErrArgument)
		requireWorks(t, world)
	})
}
