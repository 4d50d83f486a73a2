package main

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gompi/gompi/api/mpi"
)

// A matrix is one rank's share of the tiles on and below the diagonal. They are dealt
// out in both directions to a grid of ranks, and those of the last row may be short.
// What lies above the diagonal within a tile means nothing.
type matrix struct {
	world *mpi.Comm
	// size and tile are in elements, and count in tiles.
	size, tile, count int
	// rows is the height of the grid of ranks.
	rows int
	// tiles[i][j] is nil unless it is this rank's.
	tiles [][]*mat.Dense
}

// element returns an element of A, which is diagonally dominant.
func element(row, col, size int) float64 {
	if row == col {
		return float64(size)
	}
	return random(max(row, col), min(row, col))
}

// random returns a number between -1/2 and 1/2 that depends on its arguments alone.
func random(a, b int) float64 {
	var source rand.PCG
	source.Seed(uint64(a), uint64(b))
	return float64(source.Uint64()>>11)/(1<<53) - 0.5
}

// generate returns A.
func generate(world *mpi.Comm, size, tile int) *matrix {
	m := &matrix{world: world, size: size, tile: tile, count: (size-1)/tile + 1}
	for rows := 1; rows*rows <= world.Size(); rows++ {
		if world.Size()%rows == 0 {
			m.rows = rows
		}
	}
	for i := range m.count {
		m.tiles = append(m.tiles, make([]*mat.Dense, i+1))
		for j := range i + 1 {
			if m.owner(step{I: i, J: j}) == world.Rank() {
				t := mat.NewDense(min(tile, size-i*tile), min(tile, size-j*tile), nil)
				t.Apply(func(r, c int, _ float64) float64 { return element(i*tile+r, j*tile+c, size) }, t)
				m.tiles[i][j] = t
			}
		}
	}
	return m
}

func (m *matrix) owner(s step) int {
	cols := m.world.Size() / m.rows
	return s.I%m.rows*cols + s.J%cols
}

// eachTile visits this rank's tiles.
func (m *matrix) eachTile(visit func(i, j int, t *mat.Dense)) {
	for i, row := range m.tiles {
		for j, t := range row {
			if t != nil {
				visit(i, j, t)
			}
		}
	}
}

// each visits this rank's elements on and below the diagonal.
func (m *matrix) each(visit func(row, col int, v float64)) {
	m.eachTile(func(i, j int, t *mat.Dense) {
		for r := range t.RawMatrix().Rows {
			for c, v := range t.RawRowView(r) {
				if row, col := i*m.tile+r, j*m.tile+c; col <= row {
					visit(row, col, v)
				}
			}
		}
	})
}

// A form says which matrix a lower triangle stands for.
type form int

const (
	lower form = iota
	transposed
	symmetric
	original // A, whatever the triangle holds now.
)

// times returns the product of one form of the matrix and x, on all ranks.
func (m *matrix) times(f form, x []float64) ([]float64, error) {
	y := make([]float64, m.size)
	m.each(func(row, col int, v float64) {
		if f == original {
			v = element(row, col, m.size)
		}
		if f != transposed || row == col {
			y[row] += v * x[col]
		}
		if f != lower && row != col {
			y[col] += v * x[row]
		}
	})
	return y, mpi.Allreduce(m.world, y, y, mpi.Sum)
}

// residual returns, for a random x, the relative distance of L Lᵀ x from A x, or of
// A⁻¹ A x from x.
func (m *matrix) residual(inverted bool) (float64, error) {
	x := make([]float64, m.size)
	for i := range x {
		x[i] = random(i, i)
	}
	want, err := m.times(original, x)
	got, factors := x, []form{transposed, lower}
	if inverted {
		want, got, factors = x, want, []form{symmetric}
	}
	for _, f := range factors {
		if err == nil {
			got, err = m.times(f, got)
		}
	}
	return floats.Distance(got, want, 2) / floats.Norm(want, 2), err
}
