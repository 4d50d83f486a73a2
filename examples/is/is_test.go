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

func TestClassS(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 7} {
		verify(t, classes["S"], ranks)
	}
}

func TestClassW(t *testing.T) { verify(t, classes["W"], 3) }

func TestMismatchFails(t *testing.T) {
	c := classes["S"]
	c.probes[3].place++
	err := mpi.Run(2, func(world *mpi.Comm) error { return run(world, c, io.Discard) })
	require.ErrorContains(t, err, "verification failed")
}
