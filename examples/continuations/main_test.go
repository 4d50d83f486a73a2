package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func TestEqualsSerial(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, zones := range []int{1, 8} {
			var out strings.Builder
			require.NoError(t, run(world, zones, 20, &out))
			if world.Rank() == 0 {
				require.Contains(t, out.String(), "equal the serial result")
			}
		}
	})
}
