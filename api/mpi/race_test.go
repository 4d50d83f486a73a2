package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// Two ranks take turns at a plain variable, and only messages order their turns.
// The race detector must see that order, even where bytes travel through mapped
// memory or raw system calls.
func TestMessagesOrderMemory(t *testing.T) {
	type pass func(c *mpi.Comm, buf []byte, from int) error
	message := func(send func(*mpi.Comm, []byte, int, int) error) pass {
		return func(c *mpi.Comm, buf []byte, from int) error {
			if c.Rank() == from {
				return send(c, buf, 1-from, 0)
			}
			return errOf(mpi.Recv(c, buf, from, 0))
		}
	}
	passes := []pass{
		message(mpi.Send),
		func(c *mpi.Comm, buf []byte, from int) error { return message(mpi.Ssend)(c, buf, 1-from) }, // By its acknowledgement.
		mpi.Bcast[byte],
		func(c *mpi.Comm, _ []byte, _ int) error { return c.Barrier() },
		func(c *mpi.Comm, buf []byte, from int) error {
			if c.Rank() == from {
				return errOf(completers[1](mpi.Isend(c, buf, 1-from, 0)))
			}
			return errOf(completers[2](mpi.Irecv(c, buf, mpi.AnySource, 0)))
		},
	}
	var shared int
	mpitest.Job{Ranks: 2, Only: mpitest.InProcess}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		turn := 0
		for _, pass := range passes {
			for _, n := range []int{0, inline, eager, rendezvous, rendezvous} {
				buf := make([]byte, n)
				if c.Rank() == turn%2 {
					shared = turn
				}
				require.NoError(t, pass(c, buf, turn%2))
				if clear(buf); c.Rank() != turn%2 {
					require.Equal(t, turn, shared)
				}
				turn++
			}
		}
	})
}
