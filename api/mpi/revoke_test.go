package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// requireRevoked waits until c has failed on this rank, and checks that it stays so.
func requireRevoked(t *mpitest.T, c *mpi.Comm) {
	require.ErrorIs(t, errOf(mpi.Recv[byte](c, nil, mpi.AnySource, 99)), mpi.ErrRevoked)
	require.ErrorIs(t, c.Barrier(), mpi.ErrRevoked)
	assertUnusable(t, c, mpi.ErrRevoked, "rank")
	require.NoError(t, c.Free())
}

func TestCancelledCollectiveFailsItsCommunicator(t *testing.T) {
	mpitest.Run(t, 4, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range []int{1, rendezvous} {
			d, buf := dup(t, c), make([]byte, n)
			barrier(t, c)
			switch c.Rank() {
			case 1:
				view, cancel := within(d, 2*time.Millisecond)
				require.ErrorIs(t, mpi.Allreduce(view, buf, buf, mpi.Sum), context.DeadlineExceeded)
				cancel()
			case 3: // It never comes, and has a send in flight.
				requireBlames(t, mpi.Ssend(d, buf, 0, 1), mpi.ErrRevoked, 1)
			default:
				requireBlames(t, mpi.Allreduce(d, buf, buf, mpi.Sum), mpi.ErrRevoked, 1)
			}
			requireRevoked(t, d)
			requireWorks(t, c)
		}
	})
}

// Whenever a cancellation strikes, a collective gives the right result or an error.
func TestCancelledCollectiveNeverMismatches(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		random := rand.New(rand.NewPCG(mpitest.Seed(), uint64(c.Rank())))
		for trial := range scale(12, 300) {
			d := dup(t, c)
			barrier(t, c)
			view, cancel := within(d, time.Hour)
			if c.Rank() == trial%3 {
				time.AfterFunc(4*randomDelay(random), cancel)
			}
			buf := make([]int, []int{1, 10_000}[trial%2])
			for round := 0; ; round++ {
				buf[0], buf[len(buf)-1] = round, round
				if err := mpi.Allreduce(view, buf, buf, mpi.Sum); err != nil {
					require.True(t, cancelled(err) || errors.Is(err, mpi.ErrRevoked), "%v", err)
					break
				}
				require.Equal(t, []int{3 * round, 3 * round}, []int{buf[0], buf[len(buf)-1]})
			}
			clear(buf) // The race detector sees whoever still uses it.
			cancel()
			requireRevoked(t, d)
		}
		requireWorks(t, c)
	})
}

func TestBadArgumentFailsOneCollective(t *testing.T) {
	const ranks, n = 3, 3 * 4000
	type call func(c *mpi.Comm, a, b []int) error
	var (
		allreduce call = func(c *mpi.Comm, a, b []int) error { return mpi.Allreduce(c, a, b, mpi.Sum) }
		allgather call = func(c *mpi.Comm, a, b []int) error { return mpi.Allgather(c, a, b[:n/ranks]) }
		alltoall  call = mpi.Alltoall[int]
		bcast     call = func(c *mpi.Comm, a, _ []int) error { return mpi.Bcast(c, a, 1) }
	)
	cases := []struct {
		text      string
		good, bad call
	}{
		{"root 3", bcast, func(c *mpi.Comm, a, _ []int) error { return mpi.Bcast(c, a, ranks) }},
		{"root -1", bcast, func(c *mpi.Comm, a, _ []int) error { return mpi.Bcast(c, a, -1) }},
		{"nil", allreduce, func(c *mpi.Comm, a, b []int) error { return mpi.Allreduce(c, a, b, nil) }},
		{"elements", allreduce, func(c *mpi.Comm, a, b []int) error { return allreduce(c, a[1:], b) }},
		{"overlap", allreduce, func(c *mpi.Comm, a, _ []int) error { return allreduce(c, a[1:], a[:n-1]) }},
		{"elements", allgather, func(c *mpi.Comm, a, b []int) error { return allgather(c, a[1:], b) }},
		{"overlap", allgather, func(c *mpi.Comm, a, _ []int) error { return allgather(c, a, a) }},
		{"elements", alltoall, func(c *mpi.Comm, a, b []int) error { return alltoall(c, a[1:], b[1:]) }},
		{"elements", alltoall, func(c *mpi.Comm, a, b []int) error { return alltoall(c, a[ranks:], b) }},
		{"overlap", alltoall, func(c *mpi.Comm, a, _ []int) error { return alltoall(c, a[ranks:], a[:n-ranks]) }},
		{
			"nil",
			func(c *mpi.Comm, _, _ []int) error { return errOf(mpi.AllreduceOne(c, 1, mpi.Sum)) },
			func(c *mpi.Comm, _, _ []int) error { return errOf(mpi.AllreduceOne(c, 1, mpi.OpOf[int](nil))) },
		},
		{
			"color -2",
			func(c *mpi.Comm, _, _ []int) error { return errOf(c.Split(0, 0)) },
			func(c *mpi.Comm, _, _ []int) error { return errOf(c.Split(-2, 0)) },
		},
	}
	mpitest.Run(t, ranks, func(t *mpitest.T, c *mpi.Comm) {
		a, b := make([]int, n), make([]int, n)
		for _, tc := range cases {
			var err error
			if c.Rank() == 1 {
				err = tc.bad(c, a, b)
				require.ErrorIs(t, err, mpi.ErrArgument)
			} else {
				err = tc.good(c, a, b)
				requireBlames(t, err, mpi.ErrRevoked, 1)
			}
			require.ErrorContains(t, err, tc.text)
			require.NoError(t, tc.good(c, a, b))
		}
		require.ErrorIs(t, mpi.Bcast(c, a, ranks), mpi.ErrArgument) // On all ranks at once.
		requireWorks(t, c)
	})
}

func TestCancelledRequestFailsItsCommunicator(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		d := dup(t, c)
		switch barrier(t, c); c.Rank() {
		case 0:
			r := d.Ibarrier()
			r.Cancel()
			require.ErrorIs(t, errOf(r.Wait()), context.Canceled)
		case 1:
			requireBlames(t, errOf(d.Ibarrier().Wait()), mpi.ErrRevoked, 0)
		}
		requireRevoked(t, d)
		requireWorks(t, c)
	})
}

// Dup sends nothing, so the other ranks may get a duplicate that one rank lacks.
func TestDupThatFailsOnOneRankStrandsNobody(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		d := dup(t, c)
		if c.Rank() == 0 {
			child := dup(t, d)
			barrier(t, c)
			requireRevoked(t, child)
			return
		}
		barrier(t, c)
		view, cancel := within(d, time.Hour)
		cancel()
		require.ErrorIs(t, errOf(view.Dup()), context.Canceled)
	})
}

func TestPanicInOperatorFailsItsCommunicator(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		d := dup(t, c)
		if barrier(t, c); c.Rank() == 0 {
			require.Panics(t, func() { _, _ = mpi.AllreduceOne(d, 1, func(_, _, _ []int) { panic("in the operator") }) })
		} else if _, err := mpi.AllreduceOne(d, 1, mpi.Sum); err != nil {
			requireBlames(t, err, mpi.ErrRevoked, 0)
		}
		requireRevoked(t, d)
		requireWorks(t, c)
	})
}

func TestOverlappingCollectivesAreAnError(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		var overlap error
		sum, err := mpi.AllreduceOne(c, 1, func(dst, a, b []int) {
			t.Parallel(1, func(int) { overlap = c.WithContext(context.Background()).Barrier() })
			mpi.Sum(dst, a, b)
		})
		require.NoError(t, err)
		require.Equal(t, 2, sum)
		require.ErrorContains(t, overlap, "Dup")
		requireWorks(t, c)
	})
}
