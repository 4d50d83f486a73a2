package mpi

import (
	"fmt"
	"slices"
)

// A Grid arranges the ranks of a communicator in a Cartesian grid, with the last
// coordinate varying fastest. Its methods panic if given a dimension that it does
// not have, or the wrong number of coordinates.
type Grid struct {
	comm     *Comm
	dims     []int
	periodic []bool
}

// NewGrid arranges c in a grid of the given extents. It replaces extents of zero by
// ones that are as equal as possible, the largest first. A periodic dimension wraps
// around; with nil, none does. It sends nothing, and makes no new communicator.
func NewGrid(c *Comm, dims []int, periodic []bool) (*Grid, error) {
	if err := c.unusable(); err != nil {
		return nil, c.fault("NewGrid", err)
	}
	if periodic != nil && len(periodic) != len(dims) {
		return nil, c.fault("NewGrid", fmt.Errorf("%w: %d extents and %d periods", ErrArgument, len(dims), len(periodic)))
	}
	g := &Grid{c, slices.Clone(dims), make([]bool, len(dims))}
	copy(g.periodic, periodic)
	if !fillExtents(g.dims, c.Size()) {
		return nil, c.fault("NewGrid", fmt.Errorf("%w: %d ranks make no grid of extents %v", ErrArgument, c.Size(), dims))
	}
	return g, nil
}

// fillExtents replaces the zeros in dims to make n its product, if it can.
func fillExtents(dims []int, n int) bool {
	var open []*int
	for i, extent := range dims {
		switch {
		case extent == 0:
			open = append(open, &dims[i])
		case extent < 0 || n%extent != 0:
			return false
		default:
			n /= extent
		}
	}
	return factor(open, n, n)
}

// factor writes n as a product of factors of at most limit, in descending order,
// each as small as it can be.
func factor(factors []*int, n, limit int) bool {
	if len(factors) == 0 {
		return n == 1
	}
	for f := 1; f <= min(n, limit); f++ {
		if n%f == 0 && factor(factors[1:], n/f, f) {
			*factors[0] = f
			return true
		}
	}
	return false
}

// Comm returns the grid's communicator.
func (g *Grid) Comm() *Comm { return g.comm }

// Dims returns the grid's extents.
func (g *Grid) Dims() []int { return slices.Clone(g.dims) }

// Coords returns the coordinates of a rank, or nil if there is no such rank.
func (g *Grid) Coords(rank int) []int {
	if rank < 0 || rank >= g.comm.Size() {
		return nil
	}
	coords := make([]int, len(g.dims))
	for d, extent := range slices.Backward(g.dims) {
		coords[d], rank = rank%extent, rank/extent
	}
	return coords
}

// Rank returns the rank at the coordinates, or [ProcNull] beyond an edge.
func (g *Grid) Rank(coords ...int) (rank int) {
	if len(coords) != len(g.dims) {
		panic(fmt.Sprintf("gompi: %d coordinates in a grid of %d dimensions", len(coords), len(g.dims)))
	}
	for d, x := range coords {
		extent := g.dims[d]
		if !g.periodic[d] && (x < 0 || x >= extent) {
			return ProcNull
		}
		rank = rank*extent + (x%extent+extent)%extent
	}
	return rank
}

// Shift returns the caller's partners when all ranks send some steps along a
// dimension. Beyond an edge, that is [ProcNull].
func (g *Grid) Shift(dim, steps int) (source, dest int) {
	coords := g.Coords(g.comm.Rank())
	coords[dim] -= steps
	source = g.Rank(coords...)
	coords[dim] += 2 * steps
	return source, g.Rank(coords...)
}

// Sub returns the slice of the grid through the caller that keeps the given
// dimensions, in that order, on a new communicator. It is collective.
func (g *Grid) Sub(keep ...int) (*Grid, error) {
	sub, coords, key := new(Grid), g.Coords(g.comm.Rank()), 0
	for i, d := range keep {
		if slices.Contains(keep[:i], d) {
			panic(fmt.Sprintf("gompi: dimension %d is kept twice", d))
		}
		sub.dims, sub.periodic = append(sub.dims, g.dims[d]), append(sub.periodic, g.periodic[d])
		key, coords[d] = key*g.dims[d]+coords[d], 0
	}
	var err error
	if sub.comm, err = g.comm.Split(g.Rank(coords...), key); err != nil {
		return nil, err
	}
	return sub, nil
}
