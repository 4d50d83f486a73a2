//go:build linux

package verbs

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/transporttest"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

var modelPort = port{
	Port: discover.Port{Device: "mlx5_0", Number: 1, Driver: "mlx5_core"},
	gid:  discover.GID{Addr: netip.MustParseAddr("fe80::2:c903:0:1")},
}

// modelOpen is the native ConnectX provider on a new fabric of models.
func modelOpen(t testing.TB, o mlx5test.Options) openFunc {
	if verbstest.InMachine() {
		t.Skip("the model needs no device, and runs much faster outside the test machine")
	}
	fabric := mlx5test.New(t, o)
	return func(_ discover.Port, notify provider.Notify) (provider.Adapter, error) {
		return fabric.NewNode().Open(mlx5.Open, notify)
	}
}

func modelBackend(open openFunc) transport.Backend {
	return transport.Backend{Name: "verbs", Open: func(c transport.Config) (transport.Device, error) {
		return newDevice(c, modelPort, open)
	}}
}

// ModelBackend is for tests of whole jobs.
func ModelBackend(t testing.TB) transport.Backend {
	return modelBackend(new(selfTests).first(modelPort, modelOpen(t, mlx5test.Options{})))
}

func TestModelConformance(t *testing.T) {
	transporttest.Run(t, func(t *testing.T) transport.Backend { return modelBackend(modelOpen(t, mlx5test.Options{})) })
}

// Short rings wrap all the time, and here every doorbell is a single word.
func TestModelConformanceWithinLimits(t *testing.T) {
	transporttest.Run(t, func(t *testing.T) transport.Backend {
		return modelBackend(strictly(t, modelOpen(t, mlx5test.Options{NoCombining: true})))
	})
}

func TestModelAtomicsAreNotCoherent(t *testing.T) {
	d, err := ModelBackend(t).Open(testConfig(t))
	require.NoError(t, err)
	assert.NotZero(t, d.Limits().Ops&transport.FetchAdd)
	assert.False(t, d.Limits().CoherentAtomics)
	require.NoError(t, d.Close())
}

func TestModelIsTestedOnceBeforeUse(t *testing.T) {
	for defect, wantOpens := range map[mlx5test.Defect]int{mlx5test.Sound: 4, mlx5test.GarblesWrites: 1} {
		opens, open := 0, modelOpen(t, mlx5test.Options{Defect: defect})
		backend := modelBackend(new(selfTests).first(modelPort, func(p discover.Port, n provider.Notify) (provider.Adapter, error) {
			opens++
			return open(p, n)
		}))
		for range 3 {
			d, err := backend.Open(testConfig(t))
			if defect == mlx5test.Sound {
				require.NoError(t, err)
				require.NoError(t, d.Close())
			} else {
				assert.EqualError(t, err, "the native ConnectX provider fails its self-test: round 1 of 48: "+
					"a write left wrong bytes; a build with -tags ibverbs uses the vendor's library")
			}
		}
		assert.Equal(t, wantOpens, opens)
	}
}
