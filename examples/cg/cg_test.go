package main

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

var zetaLine = regexp.MustCompile(`(?m)^zeta = (\d+\.\d{13})$`)

// verify runs a class, and checks what it prints.
func verify(t *testing.T, c class, ranks int) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) error { return run(world, c, &out) }))
	lines := zetaLine.FindAllStringSubmatch(out.String(), -1)
	require.Len(t, lines, 1, out.String())
	zeta, err := strconv.ParseFloat(lines[0][1], 64)
	require.NoError(t, err)
	assert.InEpsilon(t, c.zeta, zeta, 1e-10)
	assert.Contains(t, out.String(), "verification passed")
}

func TestClassS(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 7} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) { verify(t, classes["S"], ranks) })
	}
}

func TestClassW(t *testing.T) { verify(t, classes["W"], 2) }

// tiny has no published result.
var tiny = class{n: 10, nonzeros: 3, shift: 10, iterations: 2}

func TestRanksWithoutRows(t *testing.T) {
	c := tiny
	require.NoError(t, mpi.Run(1, func(world *mpi.Comm) (err error) {
		c.zeta, _, err = newSolver(world, c).inversePower(c.shift, c.iterations)
		return err
	}))
	verify(t, c, 7)
	verify(t, c, c.n+3)
}

func TestMismatchFails(t *testing.T) {
	for _, factor := range []float64{1 + 2*tolerance, math.NaN()} {
		c := classes["S"]
		c.zeta *= factor
		err := mpi.Run(2, func(world *mpi.Comm) error { return run(world, c, io.Discard) })
		assert.ErrorContains(t, err, "verification failed")
	}
}

func TestBlocksMakeUpTheMatrix(t *testing.T) {
	blocks := slices.Concat(generate(tiny, 0, 4), generate(tiny, 4, 4), generate(tiny, 4, tiny.n))
	assert.Equal(t, generate(tiny, 0, tiny.n), blocks)
}
