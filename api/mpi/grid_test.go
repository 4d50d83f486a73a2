package mpi_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

func TestGridExtents(t *testing.T) {
	for _, tt := range []struct {
		ranks      int
		dims, want []int
	}{
		{1, []int{}, []int{}}, {7, []int{0, 0}, []int{7, 1}}, {12, []int{0, 0, 0}, []int{3, 2, 2}},
		{72, []int{0, 0}, []int{9, 8}}, {6, []int{0, 3, 0}, []int{2, 3, 1}},
		{7, []int{0, 3}, nil}, {6, []int{3, 1}, nil}, {6, []int{-2, -3}, nil}, {2, nil, nil},
	} {
		require.NoError(t, mpi.Run(tt.ranks, func(world *mpi.Comm) error {
			if g, err := mpi.NewGrid(world, tt.dims, nil); tt.want == nil {
				assert.ErrorIs(t, err, mpi.ErrArgument)
			} else if assert.NoError(t, err) {
				assert.Equal(t, tt.want, g.Dims())
			}
			return nil
		}))
	}
}

func TestGrid(t *testing.T) {
	require.NoError(t, mpi.Run(12, func(world *mpi.Comm) error {
		assert.ErrorIs(t, errOf(mpi.NewGrid(world, []int{0, 0}, []bool{true})), mpi.ErrArgument)
		g, err := mpi.NewGrid(world, []int{2, 3, 2}, []bool{false, true, false})
		if err != nil {
			return err
		}
		me := world.Rank()
		x, y, z := me/6, me/2%3, me%2
		assert.Equal(t, []int{x, y, z}, g.Coords(me))
		assert.Nil(t, g.Coords(mpi.ProcNull))
		assert.Equal(t, me, g.Rank(x, y-6, z))
		assert.Panics(t, func() { g.Rank(x, y) })

		source, dest := g.Shift(0, 1)
		assert.Equal(t, [][2]int{{mpi.ProcNull, me + 6}, {me - 6, mpi.ProcNull}}[x], [2]int{source, dest})
		source, dest = g.Shift(1, -4)
		assert.Equal(t, [2]int{g.Rank(x, (y+1)%3, z), g.Rank(x, (y+2)%3, z)}, [2]int{source, dest})

		sub, err := g.Sub(2, 0)
		if err != nil {
			return err
		}
		assert.Equal(t, []int{z, x}, sub.Coords(sub.Comm().Rank()))
		members := make([]int, 4)
		err = mpi.Allgather(sub.Comm(), members, []int{me})
		assert.Equal(t, []int{2 * y, 2*y + 6, 2*y + 1, 2*y + 7}, members)
		return err
	}))
}

func ExampleGrid_Shift() {
	_ = mpi.Run(6, func(world *mpi.Comm) error {
		torus, err := mpi.NewGrid(world, []int{0, 0}, []bool{true, true})
		if err == nil && world.Rank() == 0 {
			above, below := torus.Shift(0, 1)
			fmt.Println("in a grid of", torus.Dims(), "rank 0 lies between", above, "and", below)
		}
		return err
	})
	// Output: in a grid of [3 2] rank 0 lies between 4 and 2
}
