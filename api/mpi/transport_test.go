package mpi_test

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
)

func bestTransport() string {
	if runtime.GOOS == "linux" {
		return "shm"
	}
	return "tcp"
}

func TestBestAllowedTransportIsChosen(t *testing.T) {
	for _, tc := range []struct {
		allowed []string
		want    string
	}{{[]string{"tcp", "shm"}, bestTransport()}, {[]string{"tcp"}, "tcp"}} {
		mpitest.Guard(t, func() {
			env, err := mpi.Init(mpi.WithTransports(tc.allowed...))
			require.NoError(t, err)
			require.Equal(t, tc.want, env.Engine().Transport(0))
			require.NoError(t, env.Close())
		})
	}
}

// The harness checks that each rank, left to choose, got the back end's transport.
func TestProcessesChooseTheBestTransport(t *testing.T) {
	mpitest.Job{
		Ranks:   2,
		Options: []mpi.Option{mpi.WithTransports()},
		Only:    func(b mpitest.Backend) bool { return b.Processes && b.Transport == bestTransport() },
	}.Run(t, requireWorks)
}

// One device that cannot open fails the start, with no fallback and no leak.
func TestRequestedBackendWorksOrFails(t *testing.T) {
	working := inproc.New(inproc.Faults{}).Backend()
	var opened atomic.Int32
	flaky := transport.Backend{Name: "flaky", Open: func(c transport.Config) (transport.Device, error) {
		if opened.Add(1) == 4 {
			return nil, errors.New("no cable")
		}
		return working.Open(c)
	}}
	mpitest.Guard(t, func() {
		err := mpi.Run(3, func(*mpi.Comm) error { panic("the job started") }, mpi.WithBackend(flaky), mpi.WithDevices(2))
		require.ErrorContains(t, err, "flaky")
		require.ErrorContains(t, err, "no cable")
	})
}

func TestThresholdsAreVisible(t *testing.T) {
	env, err := mpi.Init(mpi.WithInlineLimit(16), mpi.WithEagerLimit(500), mpi.WithDevices(3))
	require.NoError(t, err)
	limits := env.Engine().Thresholds()
	require.Equal(t, []int{16, 500, 3}, []int{limits.Inline, limits.Eager, env.Engine().Devices()})
	require.NoError(t, env.Close())
}
