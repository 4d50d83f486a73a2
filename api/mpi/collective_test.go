package mpi_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// checkCollectives runs each collective that moves data, on blocks of n bytes.
func checkCollectives(t *mpitest.T, c *mpi.Comm, n int) {
	me, size := c.Rank(), c.Size()
	dst, src := make([]byte, size*n), make([]byte, size*n)
	block := func(buf []byte, i int) []byte { return buf[i*n:][:n] }

	for root := range size {
		if root == me {
			mpitest.Fill(block(dst, root), root)
		}
		require.NoError(t, mpi.Bcast(c, block(dst, root), root))
		mpitest.RequirePayload(t, block(dst, root), n, root)
	}
	for _, mine := range [][]byte{block(src, 0), block(dst, me)} {
		clear(dst)
		require.NoError(t, mpi.Allgather(c, dst, mpitest.Fill(mine, me)))
		for i := range size {
			mpitest.RequirePayload(t, block(dst, i), n, i)
		}
	}
	for i := range size {
		mpitest.Fill(block(src, i), me*size+i)
	}
	require.NoError(t, mpi.Alltoall(c, dst, src))
	for i := range size {
		mpitest.RequirePayload(t, block(dst, i), n, i*size+me)
		mpitest.RequirePayload(t, block(src, i), n, me*size+i)
	}
}

// A span is a run of ranks. Joining spans does not commute, and shows any operand
// that is missing, repeated, out of order or from another index.
type span struct{ index, first, last int64 }

var join = mpi.OpOf(func(a, b span) span {
	if a.index != b.index || a.last+1 != b.first {
		return span{index: -1}
	}
	return span{a.index, a.first, b.last}
})

func checkAllreduce(t *mpitest.T, c *mpi.Comm, n int) {
	spans := func(first, last int) []span {
		s := make([]span, n)
		for i := range s {
			s[i] = span{int64(i), int64(first), int64(last)}
		}
		return s
	}
	dst, src, want := make([]span, n), spans(c.Rank(), c.Rank()), spans(0, c.Size()-1)
	require.NoError(t, mpi.Allreduce(c, dst, src, join))
	require.True(t, slices.Equal(want, dst), "the result for %d elements", n)
	require.NoError(t, mpi.Allreduce(c, src, src, join))
	require.True(t, slices.Equal(want, src), "the result in place for %d elements", n)
}

func checkAllCollectives(t *mpitest.T, c *mpi.Comm) {
	for _, n := range []int{0, 1, 20_000} {
		checkCollectives(t, c, n)
		checkAllreduce(t, c, n/24+min(n, 1))
	}
	all, err := mpi.AllreduceOne(c, span{7, int64(c.Rank()), int64(c.Rank())}, join)
	require.NoError(t, err)
	require.Equal(t, span{7, 0, int64(c.Size() - 1)}, all)
}

// firstRanks returns the communicator of the first n ranks, and nil on the others.
func firstRanks(t *mpitest.T, c *mpi.Comm, n int) *mpi.Comm {
	color := 0
	if c.Rank() >= n {
		color = mpi.Undefined
	}
	part, err := c.Split(color, 0)
	require.NoError(t, err)
	return part
}

func TestCollectivesOnEveryRankCount(t *testing.T) {
	mpitest.Run(t, scale(8, 17), func(t *mpitest.T, c *mpi.Comm) {
		for n := 1; n <= c.Size(); n++ {
			if part := firstRanks(t, c, n); part != nil {
				checkAllCollectives(t, part)
			}
		}
	})
}

func TestLargeCollectives(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		checkCollectives(t, c, 300_001)
		const piece = 256 << 10 / 24 // Elements that are reduced in one go.
		for _, n := range []int{piece, piece + 1, 2 * piece} {
			checkAllreduce(t, c, n)
		}

		type huge [40_000]int64 // One element is more than a piece.
		src := make([]huge, 2)
		src[1][39_999] = int64(c.Rank())
		require.NoError(t, mpi.Allreduce(c, src, src, func(dst, a, b []huge) {
			for i := range dst {
				mpi.Sum(dst[i][:], a[i][:], b[i][:])
			}
		}))
		require.EqualValues(t, 3, src[1][39_999])
	})
}

func TestBarrierWaitsForAll(t *testing.T) {
	mpitest.Run(t, 5, func(t *mpitest.T, c *mpi.Comm) {
		for late := range c.Size() {
			if late == c.Rank() {
				time.Sleep(time.Millisecond)
				t.Announce(fmt.Sprint(late))
			}
			barrier(t, c)
			require.True(t, t.Announced(fmt.Sprint(late)), "left before rank %d came", late)
		}
	})
}

// illConditioned returns values whose sum depends on how it is grouped.
func illConditioned(rank, n int) []float64 {
	random := rand.New(rand.NewPCG(uint64(rank), uint64(n)))
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Ldexp(random.Float64()-0.5, random.IntN(40))
	}
	return values
}

// undisturbedSum returns the sum of illConditioned values in a job of its own.
func undisturbedSum(t *mpitest.T, ranks, n int) []float64 {
	sums := make([][]float64, ranks)
	require.NoError(t, mpi.Run(ranks, func(c *mpi.Comm) error {
		sum := illConditioned(c.Rank(), n)
		sums[c.Rank()] = sum
		return mpi.Allreduce(c, sum, sum, mpi.Sum)
	}))
	backwards := make([]float64, n)
	for rank := ranks - 1; rank >= 0; rank-- {
		mpi.Sum(backwards, backwards, illConditioned(rank, n))
	}
	require.False(t, slices.Equal(backwards, sums[0]), "the values are too tame to show a grouping")
	require.InEpsilonSlice(t, backwards[:10], sums[0][:10], 1e-9)
	return sums[0]
}

// Every back end, rank and repetition gets the bits that an undisturbed job got.
func TestAllreduceBitsAreReproducible(t *testing.T) {
	mpitest.Run(t, 8, func(t *mpitest.T, c *mpi.Comm) {
		random := rand.New(rand.NewPCG(mpitest.Seed(), uint64(c.Rank())))
		for _, ranks := range []int{3, 5, 7, 8} {
			part := firstRanks(t, c, ranks)
			if part == nil {
				continue
			}
			for _, n := range []int{32, 2500} {
				src, sum, want := illConditioned(c.Rank(), n), make([]float64, n), make([]float64, n)
				if c.Rank() == 0 {
					want = undisturbedSum(t, ranks, n)
				}
				require.NoError(t, mpi.Bcast(part, want, 0))
				for range scale(2, 50) {
					dawdle(random)
					require.NoError(t, mpi.Allreduce(part, sum, src, mpi.Sum))
					require.True(t, slices.Equal(want, sum), "%d values on %d ranks", n, ranks)
				}
			}
		}
	})
}

// apply checks op on separate slices and with dst as each operand.
func apply[T comparable](t *testing.T, op mpi.Op[T], a, b, want []T) {
	t.Helper()
	dst, left, right := make([]T, len(a)), slices.Clone(a), slices.Clone(b)
	op(dst, a, b)
	op(left, left, b)
	op(right, a, right)
	assert.Equal(t, [][]T{want, want, want}, [][]T{dst, left, right})
	assert.Panics(t, func() { op(dst, a[1:], b) })
}

func TestOperators(t *testing.T) {
	a, b := []int{12, -3}, []int{10, 5}
	apply(t, mpi.Sum, a, b, []int{22, 2})
	apply(t, mpi.Prod, a, b, []int{120, -15})
	apply(t, mpi.Min, a, b, []int{10, -3})
	apply(t, mpi.Max, a, b, []int{12, 5})
	apply(t, mpi.BitAnd, a, b, []int{8, 5})
	apply(t, mpi.BitOr, a, b, []int{14, -3})
	apply(t, mpi.BitXor, a, b, []int{6, -8})
	apply(t, mpi.OpOf(func(a, b int) int { return a - b }), a, b, []int{2, -8})
	apply(t, mpi.Prod, []complex128{1i}, []complex128{1i}, []complex128{-1})
	p, q := []bool{true, true, false}, []bool{true, false, false}
	apply(t, mpi.And, p, q, q)
	apply(t, mpi.Or, p, q, p)

	for _, op := range []mpi.Op[float64]{mpi.Min[float64], mpi.Max[float64]} {
		dst := make([]float64, 2)
		op(dst, []float64{math.NaN(), 1}, []float64{1, math.NaN()})
		assert.True(t, math.IsNaN(dst[0]) && math.IsNaN(dst[1]), "%v", dst)
	}
}
