package mpi_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestCheckNamesBothRanks(t *testing.T) {
	const at = ` at \S+/check_test.go:\d+`
	usual := func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int32, 4), 0) }
	for want, odd := range map[string]func(c *mpi.Comm) error{
		"operation of collective 21 of world: rank 0 calls Bcast of 4 int32" + at + ", but rank 2 calls Barrier" + at: (*mpi.Comm).Barrier,
		"operation .* but rank 2 calls Dup": func(c *mpi.Comm) error { _, err := c.Dup(); return err },
		"operation .* but rank 2 calls a non-blocking Bcast of 4 int32": func(c *mpi.Comm) error {
			return mpi.WaitAll(mpi.Ibcast(c, make([]int32, 4), 0))
		},
		"root .* rank 0 calls .* with root 0, but rank 2 calls .* with root 2": func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int32, 4), 2) },
		"element type .* but rank 2 calls Bcast of 4 float32":                  func(c *mpi.Comm) error { return mpi.Bcast(c, make([]float32, 4), 0) },
		"length .* but rank 2 calls Bcast of 5 int32":                          func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int32, 5), 0) },
	} {
		errs := make([]error, 4)
		require.NoError(t, mpi.Run(len(errs), func(c *mpi.Comm) error {
			for range 20 { // Now there is a board.
				if err := usual(c); err != nil {
					errs[c.Rank()] = err // The revocation has overtaken it.
					return nil
				}
			}
			if c.Rank() == 2 {
				errs[2] = odd(c)
			} else {
				errs[c.Rank()] = usual(c)
			}
			return nil
		}, mpi.WithCheck(true)))
		require.ErrorIs(t, errors.Join(errs...), mpi.ErrMismatch)
		for _, err := range errs {
			assert.Regexp(t, "the ranks disagree on the "+want, err)
		}
	}
}

func TestCheckReportsLeftovers(t *testing.T) {
	careless := func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			_, err := mpi.Recv(c, []byte{0}, 0, 1)
			return errors.Join(err, c.Barrier())
		}
		<-mpi.Isend(c, []byte{1}, 1, 1).Done()
		mpi.Irecv(c, []byte{0}, mpi.AnySource, 2)
		return c.Barrier()
	}
	require.NoError(t, mpi.Run(2, careless))
	err := mpi.Run(2, careless, mpi.WithCheck(true))
	require.ErrorIs(t, err, mpi.ErrLeftover)
	assert.EqualError(t, err, `gompi: rank 0: close: requests were left:
  started, and not complete: receive from any rank, tag 2, on world
  complete, but never waited for: send 1 bytes to rank 1, tag 1, on world`)

	err = mpi.Run(2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			mpi.Isend(c, make([]byte, 3), 1, 4)
		}
		return c.Barrier()
	}, mpi.WithCheck(true))
	assert.ErrorContains(t, err, "send 3 bytes to rank 1, tag 4, on world")
}

func TestCheckPassesASoundProgram(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) { checkAllCollectives(t, dup(t, c)) }, mpi.WithCheck(true))
}
