package main

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

const size, steps = 23, 30

// serial is the simulation with no tiles.
func serial() []float64 {
	plate := make([]float64, size*size)
	for i := range plate {
		plate[i] = initial(i/size, i%size, size)
	}
	at := func(row, col int) float64 {
		if min(row, col) < 0 || max(row, col) >= size {
			return 0
		}
		return plate[row*size+col]
	}
	for range steps {
		next := make([]float64, len(plate))
		for i := range next {
			r, c := i/size, i%size
			next[i] = warmed(at(r, c), at(r-1, c), at(r+1, c), at(r, c-1), at(r, c+1))
		}
		plate = next
	}
	return plate
}

func TestSameBitsOnEveryGrid(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 6, 9} {
		require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) error {
			plate, err := simulate(world, size, steps)
			if world.Rank() == 0 {
				assert.Equal(t, serial(), plate, "%d ranks", ranks)
			}
			return err
		}))
	}
}

func TestPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	require.NoError(t, mpi.Run(4, func(world *mpi.Comm) error { return run(world, size, steps, path) }))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	img, err := png.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	assert.Equal(t, picture(serial(), size), img)
	assert.NotEqual(t, img.At(0, 0), img.At(size/3, size/3))
	assert.ErrorContains(t, mpi.Run(3, func(world *mpi.Comm) error { return run(world, 2, 1, path) }), "at least 3")
}
