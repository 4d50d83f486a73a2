package main

import (
	"fmt"
	"math"

	"github.com/gompi/gompi/api/mpi"
)

// initial is a cell's temperature at the start: two discs are hot. The plate's rim
// stays at zero.
func initial(row, col, size int) float64 {
	y, x := float64(row)/float64(size), float64(col)/float64(size)
	if math.Hypot(x-0.35, y-0.4) < 0.2 || math.Hypot(x-0.75, y-0.7) < 0.12 {
		return 1
	}
	return 0
}

// warmed is a cell's next temperature.
func warmed(cell, up, down, left, right float64) float64 {
	return (cell + up + down + left + right) / 5
}

// bounds returns the first cell of a rank's tile, and its rows and columns.
func bounds(grid *mpi.Grid, rank, size int) (corner, counts []int) {
	for d, at := range grid.Coords(rank) {
		tiles := grid.Dims()[d]
		corner = append(corner, size*at/tiles)
		counts = append(counts, size*(at+1)/tiles-corner[d])
	}
	return corner, counts
}

// A tile is one rank's cells, row by row, inside a halo that is one cell wide.
type tile struct {
	comm        *mpi.Comm
	rows, cols  int
	cells, next []float64
	flows       []flow
}

// A flow moves an edge of every tile to the halo of its neighbour on that side.
type flow struct {
	edge, halo   mpi.Layout[float64]
	source, dest int
}

func newTile(grid *mpi.Grid, size int) *tile {
	corner, counts := bounds(grid, grid.Comm().Rank(), size)
	rows, cols := counts[0], counts[1]
	t := &tile{comm: grid.Comm(), rows: rows, cols: cols}
	t.cells, t.next = make([]float64, (rows+2)*(cols+2)), make([]float64, (rows+2)*(cols+2))
	for r := range rows {
		for c := range cols {
			t.cells[(r+1)*(cols+2)+c+1] = initial(corner[0]+r, corner[1]+c, size)
		}
	}
	add := func(dim, step int, edge, halo mpi.Layout[float64]) {
		source, dest := grid.Shift(dim, step)
		t.flows = append(t.flows, flow{edge, halo, source, dest})
	}
	add(0, -1, t.box(1, 1, 1, cols), t.box(rows+1, 1, 1, cols))
	add(0, +1, t.box(rows, 1, 1, cols), t.box(0, 1, 1, cols))
	add(1, -1, t.box(1, 1, rows, 1), t.box(1, cols+1, rows, 1))
	add(1, +1, t.box(1, cols, rows, 1), t.box(1, 0, rows, 1))
	return t
}

func (t *tile) box(row, col, rows, cols int) mpi.Layout[float64] {
	return mpi.Subarray(t.cells, []int{t.rows + 2, t.cols + 2}, []int{row, col}, []int{rows, cols})
}

// step fills the halo, and advances the tile in time.
func (t *tile) step() error {
	requests := make([]mpi.Request, 0, 8)
	for tag, f := range t.flows {
		requests = append(requests,
			mpi.IrecvLayout(t.comm, f.halo.On(t.cells), f.source, tag),
			mpi.IsendLayout(t.comm, f.edge.On(t.cells), f.dest, tag))
	}
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	cells, width := t.cells, t.cols+2
	for r := 1; r <= t.rows; r++ {
		for i := r*width + 1; i <= r*width+t.cols; i++ {
			t.next[i] = warmed(cells[i], cells[i-width], cells[i+width], cells[i-1], cells[i+1])
		}
	}
	t.cells, t.next = t.next, cells
	return nil
}

// simulate returns the whole plate on rank 0, and nil elsewhere.
func simulate(world *mpi.Comm, size, steps int) (plate []float64, err error) {
	grid, err := mpi.NewGrid(world, []int{0, 0}, nil)
	if err != nil {
		return nil, err
	}
	if dims := grid.Dims(); size < dims[0] {
		return nil, fmt.Errorf("-size must be at least %d for a grid of %d by %d ranks", dims[0], dims[0], dims[1])
	}
	t := newTile(grid, size)
	for range steps {
		if err := t.step(); err != nil {
			return nil, err
		}
	}

	dst, src := make([]mpi.Layout[float64], world.Size()), make([]mpi.Layout[float64], world.Size())
	src[0] = t.box(1, 1, t.rows, t.cols)
	if world.Rank() == 0 {
		plate = make([]float64, size*size)
		for rank := range dst {
			corner, counts := bounds(grid, rank, size)
			dst[rank] = mpi.Subarray(plate, []int{size, size}, corner, counts)
		}
	}
	return plate, mpi.AlltoallLayouts(world, dst, src)
}
