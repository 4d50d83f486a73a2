package mpi_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

// A group's requests may be on any device, and only tests serve these.
func TestTestingAGroupServesManualDevices(t *testing.T) {
	job := mpitest.Job{Ranks: 2, Only: mpitest.Plain, Options: []mpi.Option{mpi.WithProgress(progress.Manual), mpi.WithDevices(2)}}
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, c := range []*mpi.Comm{dup(t, world), onStream(t, world, newStream(t, world))} {
			for _, pollOnly := range []bool{false, true} {
				g, peer := continuations(t, world, mpi.ContinuationOptions{PollOnly: pollOnly}), 1-world.Rank()
				g.Attach(nil, mpi.Irecv(c, make([]byte, rendezvous), peer, 0), isend(c, rendezvous, peer, 0))
				for done := false; !done; runtime.Gosched() {
					var err error
					done, err = g.Test()
					require.NoError(t, err)
				}
			}
		}
	})
}
