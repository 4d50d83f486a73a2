package mpi_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// trySends returns the error of each call that sends.
func trySends(c *mpi.Comm, dest, tag int) map[string]error {
	buf := []int{1}
	return map[string]error{
		"Send":     mpi.Send(c, buf, dest, tag),
		"Ssend":    mpi.Ssend(c, buf, dest, tag),
		"Isend":    errOf(mpi.Isend(c, buf, dest, tag).Wait()),
		"Sendrecv": errOf(mpi.Sendrecv(c, nil, 0, 0, buf, dest, tag)),
	}
}

// tryReceives returns the error of each call that receives or probes.
func tryReceives(c *mpi.Comm, source, tag int) map[string]error {
	buf := []int{1}
	return map[string]error{
		"Recv":      errOf(mpi.Recv(c, buf, source, tag)),
		"RecvAlloc": errOf2(mpi.RecvAlloc[int](c, source, tag)),
		"Irecv":     errOf(mpi.Irecv(c, buf, source, tag).Wait()),
		"Probe":     errOf(mpi.Probe[int](c, source, tag)),
		"Iprobe":    errOf2(mpi.Iprobe[int](c, source, tag)),
		"Mprobe":    errOf2(mpi.Mprobe[int](c, source, tag)),
		"Sendrecv":  errOf(mpi.Sendrecv(c, buf, source, tag, nil, 0, 0)),
	}
}

// tryCollectives returns the error of each collective.
func tryCollectives(c *mpi.Comm) map[string]error {
	a, b := make([]int, c.Size()), make([]int, c.Size())
	return map[string]error{
		"Barrier":      c.Barrier(),
		"Bcast":        mpi.Bcast(c, a, 0),
		"Allreduce":    mpi.Allreduce(c, a, b, mpi.Sum),
		"AllreduceOne": errOf(mpi.AllreduceOne(c, 1, mpi.Sum)),
		"Allgather":    mpi.Allgather(c, a, []int{1}),
		"Alltoall":     mpi.Alltoall(c, a, b),
		"Dup":          errOf(c.Dup()),
		"Split":        errOf(c.Split(0, 0)),
	}
}

// assertAll checks that each call failed with the given kind of error and text.
func assertAll(t assert.TestingT, kind error, text string, calls ...map[string]error) {
	for _, errs := range calls {
		for name, err := range errs {
			assert.ErrorIs(t, err, kind, name)
			assert.ErrorContains(t, err, text, name)
		}
	}
}

func assertUnusable(t assert.TestingT, c *mpi.Comm, kind error, text string) {
	assertAll(t, kind, text, trySends(c, 0, 0), tryReceives(c, 0, 0), tryCollectives(c))
}

func TestBadAddresses(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		// Some of these are valid in their low 32 bits.
		for _, rank := range []int{2, -3, 1 << 32, 1<<32 - 1, math.MaxInt, math.MinInt} {
			assertAll(t, mpi.ErrArgument, "is outside 0 to 1", trySends(c, rank, 0), tryReceives(c, rank, 0))
		}
		for _, tag := range []int{-2, -1 << 32, math.MinInt} {
			assertAll(t, mpi.ErrArgument, "tag", trySends(c, 0, tag), tryReceives(c, 0, tag),
				trySends(c, mpi.ProcNull, tag), tryReceives(c, mpi.ProcNull, tag))
		}
		assertAll(t, mpi.ErrArgument, "-1", trySends(c, mpi.AnySource, 0), trySends(c, 0, mpi.AnyTag))
		assertAll(t, mpi.ErrArgument, "is outside 0 to 0", trySends(c.Self(), 1, 0))

		buf := make([]int, 4)
		require.ErrorIs(t, errOf(mpi.Sendrecv(c, buf[:3], 0, 0, buf[2:], 0, 0)), mpi.ErrArgument)
		require.ErrorIs(t, errOf(mpi.Sendrecv(c, buf, 0, 0, buf, 0, 0)), mpi.ErrArgument)

		barrier(t, c)
		requireNoMessage(t, c)
		barrier(t, c)
		requireWorks(t, c)
	})
}

func TestNilCommunicator(t *testing.T) {
	for _, c := range []*mpi.Comm{nil, {}} {
		assertUnusable(t, c, mpi.ErrArgument, "nil")
		assertAll(t, mpi.ErrArgument, "nil", map[string]error{
			"Comm.Free": c.Free(), "Abort": c.Abort(1), "Alloc": errOf(mpi.Alloc[int](c, 1)), "Free": mpi.Free[int](c, nil),
			"WithContext": c.WithContext(t.Context()).Barrier(), "Self": c.Self().Barrier(),
		})
		assert.Equal(t, mpi.ProcNull, c.Rank())
		assert.Zero(t, c.Size())
		assert.NoError(t, c.Context().Err())
	}
}

func TestFreedCommunicator(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		d, peer := dup(t, c), 1-c.Rank()
		view := d.WithContext(context.Background())
		buf := make([]byte, rendezvous)
		in := mpi.Irecv(d, buf, peer, 1)
		out := isend(d, rendezvous, peer, 1)
		require.NoError(t, view.Free())
		for _, freed := range []*mpi.Comm{d, view, d.WithContext(context.Background())} {
			assertUnusable(t, freed, mpi.ErrArgument, "freed")
			require.ErrorIs(t, freed.Free(), mpi.ErrArgument)
		}
		require.NoError(t, mpi.WaitAll(in, out))
		mpitest.RequirePayload(t, buf, rendezvous, 1)

		for _, predefined := range []*mpi.Comm{c, c.WithContext(context.Background()), c.Self()} {
			require.ErrorIs(t, predefined.Free(), mpi.ErrArgument)
			requireWorks(t, predefined)
		}
	})
}

func TestBadOptions(t *testing.T) {
	never := func(*mpi.Comm) error { panic("the job started") }
	mpitest.Guard(t, func() {
		for name, option := range map[string]mpi.Option{
			"WithTransports":       mpi.WithTransports("pigeon"),
			"WithDevices":          mpi.WithDevices(-1),
			"WithInlineLimit":      mpi.WithInlineLimit(-2),
			"WithEagerLimit":       mpi.WithEagerLimit(1 << 30),
			"WithUnexpectedBudget": mpi.WithUnexpectedBudget(-1),
			"WithPackets":          mpi.WithPackets(0),
			"WithSpin":             mpi.WithSpin(-1),
		} {
			assert.ErrorContains(t, mpi.Run(2, never, option), name)
			assert.ErrorContains(t, errOf(mpi.Init(option)), name)
		}
		for _, ranks := range []int{0, -1, math.MaxInt} {
			assert.ErrorIs(t, mpi.Run(ranks, never), mpi.ErrArgument)
		}
	})
}
