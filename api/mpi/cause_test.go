package mpi_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// A group of goroutines cancels its context with the first one's error, which may
// well be another communicator's. That is no news about this one.
func TestCancellationIsRevokedWhateverItsCause(t *testing.T) {
	for name, cause := range map[string]error{
		"revoked": &mpi.PeerError{Peer: 1, Op: "Barrier", Err: mpi.ErrRevoked},
		"closed":  &mpi.PeerError{Peer: 1, Op: "Barrier", Err: mpi.ErrClosed},
		"long":    errors.New(strings.Repeat("long ", 1<<18)),
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
				if world.Rank() == 0 {
					ctx, cancel := context.WithCancelCause(context.Background())
					defer time.AfterFunc(5*time.Millisecond, func() { cancel(cause) }).Stop()
					assert.True(t, errors.Is(world.WithContext(ctx).Barrier(), context.Canceled), "it reports cancellation")
					t.Await("heard")
					return
				}
				defer t.Announce("heard")
				ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
				defer cancel()
				_, err := mpi.Recv[byte](world.WithContext(ctx), nil, 0, 0)
				var blamed *mpi.PeerError
				require.ErrorIs(t, err, mpi.ErrRevoked)
				require.ErrorAs(t, err, &blamed)
				assert.Equal(t, 0, blamed.Peer)
			})
		})
	}
}

func TestCloseReportsWhatARevocationDropped(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain, Closed: func(t *testing.T, err error) {
		var undelivered *mpi.UndeliveredError
		require.ErrorAs(t, err, &undelivered)
		assert.Equal(t, 1, undelivered.Messages)
	}}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			require.NoError(t, mpi.Send(world, []int{1}, 1, 0))
			return
		}
		require.ErrorIs(t, world.Barrier(), mpi.ErrClosed)
		_, err := mpi.Recv(world, []int{0}, 0, 0)
		require.ErrorIs(t, err, mpi.ErrRevoked)
	})
}
