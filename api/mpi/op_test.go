package mpi_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

func TestLocOperators(t *testing.T) {
	type loc = mpi.Loc[float64]
	nan := math.NaN()
	for _, tt := range []struct{ a, b, least, greatest loc }{
		{loc{1, 5}, loc{2, 3}, loc{1, 5}, loc{2, 3}},
		{loc{1, 5}, loc{1, 3}, loc{1, 3}, loc{1, 3}},
		{loc{0, 2}, loc{math.Copysign(0, -1), 3}, loc{0, 2}, loc{0, 2}},
		{loc{nan, 5}, loc{1, 3}, loc{nan, 5}, loc{nan, 5}},
		{loc{nan, 5}, loc{nan, 3}, loc{nan, 3}, loc{nan, 3}},
	} {
		a, b, got := []loc{tt.a, tt.b}, []loc{tt.b, tt.a}, make([]loc, 2)
		mpi.MinLoc(got, a, b)
		require.Equal(t, fmt.Sprint([]loc{tt.least, tt.least}), fmt.Sprint(got))
		mpi.MaxLoc(a, a, b)
		require.Equal(t, fmt.Sprint([]loc{tt.greatest, tt.greatest}), fmt.Sprint(a))
	}
}

func ExampleMaxLoc() {
	_ = mpi.Run(4, func(world *mpi.Comm) error {
		load := []float64{0.5, 0.9, 0.2, 0.9}[world.Rank()]
		worst, err := mpi.AllreduceOne(world, mpi.Loc[float64]{Value: load, Index: world.Rank()}, mpi.MaxLoc)
		if world.Rank() == 0 {
			fmt.Println("rank", worst.Index, "has the load", worst.Value)
		}
		return err
	})
	// Output: rank 1 has the load 0.9
}
