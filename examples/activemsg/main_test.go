package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func TestCounts(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		var out strings.Builder
		require.NoError(t, run(world, 1000, &out))
		if world.Rank() == 0 {
			require.Equal(t, "counted 3000 keys on 3 ranks\n", out.String())
		}
	})
}
