package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

func verify(t *testing.T, c class, ranks int) {
	var out strings.Builder
	require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) error { return run(world, c, &out) }))
	require.Contains(t, out.String(), "verification passed")
}

func TestClassS(t *testing.T) { verify(t, classes["S"], 3) }

func TestAnyRankCount(t *testing.T) {
	c := class{pairs: 11, sums: draw(0, 11).sums}
	for _, ranks := range []int{1, 2, 7, 13} {
		verify(t, c, ranks)
	}
	c.sums += complex(0, 2*tolerance*imag(c.sums))
	err := mpi.Run(2, func(world *mpi.Comm) error { return run(world, c, io.Discard) })
	require.ErrorContains(t, err, "verification failed")
}
