package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

// A case that leaves a task waiting fails.
func TestEveryCaseRuns(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		var out strings.Builder
		require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) error {
			return report(world, regexp.MustCompile(""), time.Millisecond, &out)
		}))
		assert.Equal(t, len(cases), strings.Count(out.String(), " µs per "))
	}
	assert.ErrorContains(t, mpi.Run(1, func(world *mpi.Comm) error {
		return report(world, regexp.MustCompile("nothing"), 0, io.Discard)
	}), `no case matches "nothing"`)
}
