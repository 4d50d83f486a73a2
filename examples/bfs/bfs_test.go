package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func verify(t *mpitest.T, world *mpi.Comm, g kronecker) {
	var out strings.Builder
	require.NoError(t, run(world, g, &out))
	require.Equal(t, world.Rank() == 0, strings.Contains(out.String(), "validation passed"))
}

func TestTransports(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) { verify(t, world, kronecker{11, 4, 1}) })
}

func TestAnyRankCount(t *testing.T) {
	for _, ranks := range []int{1, 2, 7} {
		job := mpitest.Job{Ranks: ranks, Only: func(b mpitest.Backend) bool { return b.Name == "inproc-faults" }}
		job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
			verify(t, world, kronecker{0, 1, 1})
			verify(t, world, kronecker{9, 2, uint64(ranks)})
		})
	}
}

func TestBadSizes(t *testing.T) {
	for _, g := range []kronecker{{-1, 1, 1}, {70, 1, 1}, {4, 0, 1}, {20, 1 << 50, 1}} {
		require.ErrorContains(t, mpi.Run(1, func(world *mpi.Comm) error { return run(world, g, io.Discard) }), "-scale")
	}
}

func TestValidationFindsWrongTrees(t *testing.T) {
	g := kronecker{1, 16, 1}
	_, _, err := validate(g, 0, []mark{{0, 1}, {0, 2}})
	require.NoError(t, err)
	for _, wrong := range []mark{{0, 0}, {0, 3}, {1, 2}, {7, 2}} {
		_, _, err := validate(g, 0, []mark{{0, 1}, wrong})
		require.Error(t, err, "%v", wrong)
	}
}
