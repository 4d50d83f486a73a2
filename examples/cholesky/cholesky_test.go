package main

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// serial returns gonum's own factor or inverse.
func serial(t *mpitest.T, o options) mat.Matrix {
	a := mat.NewSymDense(o.size, nil)
	for i := range o.size {
		for j := range i + 1 {
			a.SetSym(i, j, element(i, j, o.size))
		}
	}
	var (
		factor  mat.Cholesky
		l       mat.TriDense
		inverse mat.SymDense
	)
	require.True(t, factor.Factorize(a))
	if factor.LTo(&l); !o.invert {
		return &l
	}
	require.NoError(t, factor.InverseTo(&inverse))
	return &inverse
}

func checkAgainstGonum(t *mpitest.T, world *mpi.Comm, size, tile int) {
	for _, o := range []options{{}, {invert: true}, {invert: true, fences: true}} {
		o.size, o.tile = size, tile
		m := generate(world, size, tile)
		require.NoError(t, m.solve(o))
		want, worst, elements := serial(t, o), 0.0, 0
		m.each(func(row, col int, v float64) {
			worst, elements = max(worst, math.Abs(v-want.At(row, col))), elements+1
		})
		assert.Less(t, worst, 1e-14*want.At(0, 0), "%+v", o)
		elements, err := mpi.AllreduceOne(world, elements, mpi.Sum)
		require.NoError(t, err)
		assert.Equal(t, size*(size+1)/2, elements)
		residual, err := m.residual(o.invert)
		require.NoError(t, err)
		assert.NoError(t, judge(residual), "%+v", o)
	}
}

// Whole tiles travel as parts, and the short ones of the last row inside messages.
func TestEveryTransport(t *testing.T) {
	job := mpitest.Job{Ranks: 4, Only: func(b mpitest.Backend) bool { return mpitest.Plain(b) && !b.Processes }}
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) { checkAgainstGonum(t, world, 150, 48) })
}

func TestShapes(t *testing.T) {
	for _, ranks := range []int{1, 2, 6} {
		job := mpitest.Job{Ranks: ranks, Only: func(b mpitest.Backend) bool { return b.Name == "inproc-faults" }}
		job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
			for _, shape := range [][2]int{{1, 1}, {5, math.MaxInt}, {7, 1}, {32, 8}, {33, 8}, {47, 6}} {
				checkAgainstGonum(t, world, shape[0], shape[1])
			}
		})
	}
}

func TestWrongResultsAreNoticed(t *testing.T) {
	require.NoError(t, mpi.Run(2, func(world *mpi.Comm) error {
		for _, o := range []options{{}, {invert: true}} {
			for _, flaw := range []float64{1e-8, math.NaN()} {
				m := generate(world, 20, 6)
				assert.NoError(t, m.solve(o))
				if tile := m.tiles[2][1]; tile != nil {
					tile.Set(1, 1, tile.At(1, 1)+flaw)
				}
				residual, err := m.residual(o.invert)
				assert.NoError(t, err)
				assert.Error(t, judge(residual))
			}
		}
		m := generate(world, 20, 6)
		if tile := m.tiles[1][1]; tile != nil {
			tile.Set(0, 0, -1)
		}
		assert.ErrorContains(t, m.solve(options{invert: true}), "task POTRF/POTRF({1 1 1}): the matrix is not positive definite")
		return nil
	}))
}

func TestProgram(t *testing.T) {
	var out strings.Builder
	o := options{size: 30, tile: 7, invert: true, dot: filepath.Join(t.TempDir(), "graph.dot")}
	require.NoError(t, mpi.Run(3, func(world *mpi.Comm) error { return run(world, o, &out) }))
	assert.Regexp(t, `^seconds = \S+\ngflops = \S+\nresidual = \S+e-1\d\n$`, out.String())
	drawing, err := os.ReadFile(o.dot)
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(drawing), "subgraph cluster"))
	for _, o := range []options{{size: 0, tile: 1}, {size: 9, tile: 0}, {size: 2000, tile: 1}, {size: 1 << 40, tile: 1 << 40}} {
		assert.ErrorContains(t, mpi.Run(1, func(world *mpi.Comm) error { return run(world, o, io.Discard) }), "-n must be")
	}
}
