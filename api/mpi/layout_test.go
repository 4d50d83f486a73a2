package mpi_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// series returns first, first+1 and so on.
func series(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

func elementsOf(l mpi.Layout[int]) (all []int) {
	for _, run := range l.Runs() {
		all = append(all, run...)
	}
	return all
}

func TestLayoutQueries(t *testing.T) {
	buf := series(0, 24)
	box := mpi.Subarray(buf, []int{2, 3, 4}, []int{0, 1, 2}, []int{2, 2, 2})
	require.Equal(t, []int{6, 7, 10, 11, 18, 19, 22, 23}, elementsOf(box))
	require.Equal(t, []int{7, 8, 11, 12, 19, 20, 23, 24}, elementsOf(box.On(series(1, 24))))
	offset, length := box.RunAt(4)
	require.Equal(t, [3]int{18, 2, 8}, [3]int{offset, length, box.Len()})
	require.Panics(t, func() { box.RunAt(8) })

	require.True(t, box.Equivalent(mpi.Indexed(buf, []int{6, 7, 10, 11}, nil).Repeat(2, 12)))
	require.False(t, box.Equivalent(mpi.Indexed(buf, []int{10, 6}, []int{2, 2}).Repeat(2, 12)))
	require.True(t, mpi.Strided(buf, 6, 4, 4).Equivalent(mpi.Contiguous(buf)))
	require.True(t, mpi.Strided(buf, 0, 100, 1).Equivalent(mpi.Layout[int]{}))
}

func TestBadLayouts(t *testing.T) {
	buf := make([]int, 10)
	for want, l := range map[string]mpi.Layout[int]{
		"offset 10 is outside":    mpi.Strided(buf, 3, 3, 4),
		"offset 11 is outside":    mpi.Strided(buf, 3, 1, 4).Repeat(4, 1).Repeat(1, 1),
		"a slice of 9":            mpi.Contiguous(buf).On(buf[1:]).On(buf),
		"stride of -1":            mpi.Strided(buf, 2, 1, -1),
		"too large":               mpi.Strided(buf, math.MaxInt, 2, math.MaxInt),
		"from offset -1":          mpi.Indexed(buf, []int{-1}, nil),
		"2 offsets and 1 lengths": mpi.Indexed(buf, []int{1, 2}, []int{1}),
		"in dimension 1":          mpi.Subarray(buf, []int{2, 5}, []int{0, 3}, []int{1, 3}),
		"2 sizes, 1 starts":       mpi.Subarray(buf, []int{2, 5}, []int{0}, []int{1, 3}),
	} {
		require.ErrorIs(t, l.Err(), mpi.ErrArgument)
		require.ErrorContains(t, mpi.Copy(l, mpi.Layout[int]{}), want)
		require.ErrorContains(t, mpi.Copy(mpi.Layout[int]{}, l), want)
	}
	require.ErrorIs(t, mpi.Contiguous([]string{""}).Err(), mpi.ErrType)
	require.ErrorContains(t, mpi.Copy(mpi.Contiguous(buf), mpi.Contiguous(buf[1:])), "10 elements and src 9")
	require.ErrorContains(t, mpi.Copy(mpi.Strided(buf, 2, 2, 1), mpi.Contiguous(buf[:4])), "twice")
}

func TestCopyMayOverlap(t *testing.T) {
	m := series(0, 6)
	require.NoError(t, mpi.Copy(mpi.Contiguous(m), mpi.Strided(m, 2, 1, 3).Repeat(3, 1)))
	require.Equal(t, []int{0, 3, 1, 4, 2, 5}, m)
	require.NoError(t, mpi.Copy(mpi.Contiguous(m[1:]), mpi.Strided(m[5:], 5, 1, 0)))
	require.Equal(t, []int{0, 5, 5, 5, 5, 5}, m)
}

func TestLayoutMessages(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		peer := 1 - c.Rank()
		for _, n := range []int{2, eager / 8, rendezvous / 8} {
			from, to := mpi.Strided(series(c.Rank(), 2*n), n, 1, 2), make([]int, 3*n)
			// The layout has room for twice the message.
			r := mpi.IrecvLayout(c, mpi.Strided(to, n, 2, 3), mpi.AnySource, mpi.AnyTag)
			wait(t, mpi.IsendLayout(c, from, peer, 3))
			<-r.Done()
			want := make([]int, 3*n)
			for i := range n {
				want[i/2*3+i%2] = peer + 2*i
			}
			require.True(t, slices.Equal(want, to))
			require.Equal(t, mpi.Status{Source: peer, Tag: 3, Count: n}, wait(t, r))
		}

		buf := series(0, 4)
		odd := mpi.Strided(buf[1:], 2, 1, 2)
		require.NoError(t, mpi.Send(c, []int{7, 8, 9}, peer, 0))
		require.ErrorAs(t, errOf(mpi.IrecvLayout(c, odd, peer, 0).Wait()), new(*mpi.TruncateError))
		require.NoError(t, mpi.Send(c, []float64{7}, peer, 0))
		require.ErrorIs(t, errOf(mpi.IrecvLayout(c, odd, peer, 0).Wait()), mpi.ErrType)
		require.ErrorIs(t, errOf(mpi.IsendLayout(c, odd.Repeat(9, 1), peer, 0).Wait()), mpi.ErrArgument)
		require.ErrorIs(t, errOf(mpi.IrecvLayout(c, odd.Repeat(2, 0), peer, 0).Wait()), mpi.ErrArgument)
		require.Zero(t, wait(t, mpi.IrecvLayout(c, odd, mpi.ProcNull, 0)).Count)

		ctx, cancel := context.WithCancel(context.Background())
		first, second := mpi.IrecvLayout(c, odd, peer, 9), mpi.IrecvLayout(c.WithContext(ctx), odd, peer, 9)
		first.Cancel()
		cancel()
		require.ErrorIs(t, errOf(first.Wait()), context.Canceled)
		require.ErrorIs(t, errOf(second.Wait()), context.Canceled)
		require.Equal(t, series(0, 4), buf)
		barrier(t, c)
	})
}

func TestAlltoallLayouts(t *testing.T) {
	const ranks = 3
	mpitest.Run(t, ranks, func(t *mpitest.T, c *mpi.Comm) {
		// Each rank has two rows of a square matrix, which is transposed in place.
		const n = 2 * ranks
		rows := series(2*n*c.Rank(), 2*n)
		var dst, src []mpi.Layout[int]
		for r := range ranks {
			src = append(src, mpi.Strided(rows[2*r:], 2, 2, n))
			dst = append(dst, mpi.Strided(rows[2*r:], 2, 1, n).Repeat(2, 1))
		}
		require.NoError(t, mpi.AlltoallLayouts(c, dst, src))
		for i, v := range rows {
			require.Equal(t, i%n*n+2*c.Rank()+i/n, v)
		}

		// One rank's bad argument, or short block, strands nobody.
		require.Error(t, mpi.AlltoallLayouts(c, dst[:ranks-c.Rank()/2], src))
		if c.Rank() == 0 {
			src[1] = mpi.Contiguous(rows[:3])
		}
		if err := mpi.AlltoallLayouts(dup(t, c), dst, src); c.Rank() == 1 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
	})
}

func ExampleCopy() {
	matrix, turned := []int{1, 2, 3, 4, 5, 6}, make([]int, 6) // Two rows of three.
	columns := mpi.Strided(matrix, 2, 1, 3).Repeat(3, 1)
	err := mpi.Copy(mpi.Contiguous(turned), columns)
	fmt.Println(turned, err)
	// Output: [1 4 2 5 3 6] <nil>
}
