package mpi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/progress"
)

func TestOptionsDoAsTheirVariables(t *testing.T) {
	load := func(environ []string, opts ...mpi.Option) settings.Settings {
		s, err := settings.Load(environ, opts...)
		require.NoError(t, err)
		return s
	}
	for variable, option := range map[string]mpi.Option{
		"TRANSPORT=shm,tcp":     mpi.WithTransports("shm", "tcp"),
		"DEVICES=3":             mpi.WithDevices(3),
		"INLINE_LIMIT=5":        mpi.WithInlineLimit(5),
		"EAGER_LIMIT=1K":        mpi.WithEagerLimit(1 << 10),
		"UNEXPECTED_BUDGET=1M":  mpi.WithUnexpectedBudget(1 << 20),
		"PACKETS=99":            mpi.WithPackets(99),
		"SPIN=1ms":              mpi.WithSpin(time.Millisecond),
		"PROGRESS=manual":       mpi.WithProgress(progress.Manual),
		"SILENCE=1m":            mpi.WithSilence(time.Minute),
		"JOIN_TIMEOUT=1h":       mpi.WithJoinTimeout(time.Hour),
		"TIMEOUT=1h":            mpi.WithTimeout(time.Hour),
		"CHECK=1":               mpi.WithCheck(true),
		"NOISE=1":               mpi.WithNoise(true),
		"PROFILE=/out":          mpi.WithProfile("/out"),
		"TRACE=/out.json":       mpi.WithTrace("/out.json"),
		"TRACE_EVENTS=5000":     mpi.WithTraceEvents(5000),
		"SHM_SINGLE_COPY=0":     mpi.WithSingleCopy(false),
		"TCP_INTERFACE=ib0":     mpi.WithTCPInterface("ib0"),
		"VERBS_DEVICE=mlx5_0:1": mpi.WithVerbsDevice("mlx5_0:1"),
		"VERBS_GID_INDEX=3":     mpi.WithVerbsGIDIndex(3),
		"VERBS_PROVIDER=native": mpi.WithVerbsProvider("native"),
	} {
		want := load([]string{"GOMPI_" + variable})
		assert.NotEqual(t, load(nil), want, variable)
		assert.Equal(t, want, load(nil, option), variable)
	}
}
