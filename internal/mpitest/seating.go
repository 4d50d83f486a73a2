package mpitest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

// A Seating turns the ranks of a test's jobs into goroutine ranks of fewer
// processes. Their bodies get the thread communicator as the world.
type Seating struct {
	// Each is the number of ranks in each process but the last.
	Each int
	// Streams gives every rank one.
	Streams bool
	// Only chooses among a job's back ends.
	Only func(Backend) bool
}

// Run runs a test that depends neither on closing nor on the job's own ranks.
func (s Seating) Run(t *testing.T, test func(*testing.T)) {
	config.seating = &s
	defer func() { config.seating = nil }()
	test(t)
}

func (s Seating) divide(j Job, body Body) (Job, Body) {
	ranks, only := j.Ranks, j.Only
	j.Ranks = (ranks + s.Each - 1) / s.Each
	j.Only = func(b Backend) bool { return s.Only(b) && (only == nil || only(b)) }
	return j, func(t *T, world *mpi.Comm) {
		streams := make([]*mpi.Stream, min(s.Each, ranks-world.Rank()*s.Each))
		for i := 0; s.Streams && i < len(streams); i++ {
			var err error
			streams[i], err = world.NewStream()
			require.NoError(t, err)
		}
		comms, err := world.OnStreams(streams...)
		require.NoError(t, err)
		t.Parallel(len(comms), func(i int) {
			own := *t
			own.world = comms[i]
			body(&own, comms[i])
		})
	}
}
