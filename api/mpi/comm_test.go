package mpi_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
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

func TestDupNeedsNoOtherRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			t.Await("made")
		}
		child := dup(t, c)
		comms := []*mpi.Comm{c, child, dup(t, child), dup(t, child)}
		for range 100 {
			comms = append(comms, dup(t, c))
		}
		t.Announce("made")
		requireSeparate(t, comms...)
	})
}

// Every way to use up a block of ids, blocking or not, gives separate communicators.
func TestFamiliesOutgrowTheirIds(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		comms := []*mpi.Comm{split(t, c, 0, 0)}
		for i := range 8 {
			comms = append(comms, dup(t, comms[i]))
		}
		for _, parent := range comms[:2] {
			together, requests := make([]*mpi.Comm, 64), make([]mpi.Request, 64)
			for i := range together {
				switch {
				case i == 40:
					together[i] = dup(t, parent)
				case i%8 == 7:
					requests[i] = parent.Isplit(&together[i], 0, -c.Rank())
				default:
					requests[i] = parent.Idup(&together[i])
				}
			}
			require.NoError(t, mpi.WaitAll(requests...))
			comms = append(comms, together...)
		}
		requireSeparate(t, comms...)
		requireDistinctNames(t, c, comms...)
	}, mpi.WithDevices(2))
}

// requireDistinctNames checks that the ranks of each communicator agree on its name,
// and that no other in the world has it.
func requireDistinctNames(t *mpitest.T, world *mpi.Comm, comms ...*mpi.Comm) {
	var led []byte
	for _, c := range comms {
		name, err := mpi.BcastAlloc(c, []byte(c.Name()), 0)
		require.NoError(t, err)
		if require.Equal(t, c.Name(), string(name)); c.Rank() == 0 {
			led = append(append(led, name...), ' ')
		}
	}
	var all mpi.Blocks[byte]
	require.NoError(t, mpi.Allgatherv(world, &all, led))
	names := slices.Sorted(strings.FieldsSeq(string(all.Data)))
	require.Equal(t, names, slices.Compact(slices.Clone(names)))
}

func create(t *mpitest.T, c *mpi.Comm, tag int, ranks ...int) *mpi.Comm {
	created, err := c.Create(ranks, tag)
	require.NoError(t, err)
	return created
}

func TestNamesShowAncestry(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		first, second := dup(t, c), dup(t, c)
		part := split(t, second, 7*c.Rank(), 0)
		require.Equal(t, []string{"world", "world/dup1", fmt.Sprintf("world/dup2/split1:%d", 7*c.Rank())},
			[]string{c.Name(), first.Name(), part.Name()})
		own := dup(t, c.Self())
		require.Equal(t, fmt.Sprintf("self%d/dup1", c.Rank()), own.Name())
		created := create(t, first, 0, c.Rank())
		require.Regexp(t, `^world/dup1/create\d+:\d$`, created.Name())
		requireDistinctNames(t, c, c, c.Self(), first, second, part, own, created, create(t, first, 0, c.Rank()),
			create(t, first, 0, 2, 1, 0))
	})
}

func TestCreateNeedsOnlyItsRanks(t *testing.T) {
	mpitest.Run(t, 5, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 2 {
			t.Await("made")
			barrier(t, c)
			return
		}
		lists := [][]int{{4, 0, 3, 1}, {4, 1, 0, 3}, {0, 1, 3, 4}}
		comms := make([]*mpi.Comm, 2*len(lists))
		t.Parallel(len(lists), func(i int) {
			comms[i], comms[len(lists)+i] = create(t, c, i, lists[i]...), create(t, c, i, lists[i]...)
		})
		t.Announce("made")
		for i, created := range comms {
			require.Equal(t, lists[i%len(lists)], members(t, c, created))
			require.Equal(t, lists[i%len(lists)], created.Translate(c))
		}
		require.Equal(t, []int{1, 3, mpi.Undefined, 2, 0}, c.Translate(comms[0]))
		requireSeparate(t, append(comms, dup(t, comms[0]))...)
		barrier(t, c)
	})
}

func TestConstructorsCheckTheirArguments(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		me := c.Rank()
		for text, err := range map[string]error{
			"rank 3 is outside":  errOf(c.Create([]int{me, 3}, 0)),
			"rank -1 is outside": errOf(c.Create([]int{me, -1}, 0)),
			"twice":              errOf(c.Create([]int{me, me}, 0)),
			"not listed":         errOf(c.Create(nil, 0)),
			"tag -1":             errOf(c.Create([]int{me}, -1)),
			"tag 922":            errOf(c.Create([]int{me}, math.MaxInt)),
			"pointer":            errOf(c.Idup(nil).Wait()),
			"result is nil":      errOf(c.Isplit(nil, 0, 0).Wait()),
		} {
			require.ErrorIs(t, err, mpi.ErrArgument)
			require.ErrorContains(t, err, text)
		}
		require.Equal(t, []int{mpi.Undefined}, c.Self().Translate(nil))

		d := dup(t, c)
		if barrier(t, c); me == 2 {
			require.ErrorIs(t, errOf(d.Create([]int{0, 2, 1}, 0)), mpi.ErrMismatch)
		} else {
			_, _ = d.Create([]int{0, 1, 2}, 0) // It may have ended before the news comes.
		}
		requireRevoked(t, d)
		requireWorks(t, c)
	})
}

func TestSplitHost(t *testing.T) {
	mpitest.Job{Ranks: 5, Options: []mpi.Option{mpitest.OnHosts(mpitest.Listed(1, 0, 1, 2, 0))}, Only: heap}.Run(t,
		func(t *mpitest.T, c *mpi.Comm) {
			host, err := c.SplitHost()
			require.NoError(t, err)
			require.Equal(t, [][]int{{0, 2}, {1, 4}, {0, 2}, {3}, {1, 4}}[c.Rank()], members(t, c, host))
		})
}
