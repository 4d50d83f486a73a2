package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

func verify(t *testing.T, g kronecker, ranks int, opts ...mpi.Option) {
	var out strings.Builder
	require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) error { return run(world, g, &out) }, opts...))
	require.Contains(t, out.String(), "validation passed")
}

func TestAnyRankCount(t *testing.T) {
	for _, ranks := range []int{1, 2, 7} {
		verify(t, kronecker{0, 1, 1}, ranks)
		verify(t, kronecker{9, 2, uint64(ranks)}, ranks)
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
