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

// newTrial returns a trial whose forms the caller chooses for itself, by a seed.
func newTrial(c *mpi.Comm, n, seed int) trial {
	forms := rand.New(rand.NewPCG(mpitest.Seed()+uint64(seed), uint64(c.Rank()))).Uint32()
	return trial{c, n, seed % c.Size(), forms&1 != 0, seed/2%4 == 0, forms&8 != 0, forms&16 != 0}
}

// checkCollectives runs each collective on blocks of n elements.
func checkCollectives(t *mpitest.T, c *mpi.Comm, n int) {
	for i, k := range collectives {
		x := newTrial(c, n, n+i+c.Size())
		got, want, err := k.play(x)
		require.NoError(t, err, "%s on %d ranks: %+v", k.name, c.Size(), x)
		require.True(t, slices.Equal(want, got), "the result of %s on %d ranks: %+v", k.name, c.Size(), x)
	}
}

// warm runs enough collectives for those that follow to use shared memory, if they can.
func warm(t *mpitest.T, c *mpi.Comm) {
	for range 8 {
		barrier(t, c)
	}
}

func checkAllreduce(t *mpitest.T, c *mpi.Comm, n int) {
	buf := spans(0, n, c.Rank(), c.Rank())
	require.NoError(t, mpi.Allreduce(c, buf, buf, join))
	require.True(t, slices.Equal(spans(0, n, 0, c.Size()-1), buf), "the result for %d elements", n)
}

func checkAllCollectives(t *mpitest.T, c *mpi.Comm) {
	for _, n := range []int{0, 1, 1000} {
		checkCollectives(t, c, n)
	}
	all, err := mpi.AllreduceOne(c, span{7, int64(c.Rank()), int64(c.Rank())}, join)
	require.NoError(t, err)
	require.Equal(t, span{7, 0, int64(c.Size() - 1)}, all)
	wait(t, c.Ibarrier())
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
	mpitest.Run(t, scale(5, 18), func(t *mpitest.T, c *mpi.Comm) {
		for n := 1; n <= c.Size(); n++ {
			if part := firstRanks(t, c, n); part != nil {
				checkAllCollectives(t, part)
			}
		}
	})
}

func TestLargeCollectives(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		warm(t, c)
		checkCollectives(t, c, scale(12_001, 500_001))

		type huge [40_000]int64 // One element is more than a piece.
		src := make([]huge, 2)
		src[1][39_999] = int64(c.Rank())
		sum := func(dst, a, b []huge) {
			for i := range dst {
				mpi.Sum(dst[i][:], a[i][:], b[i][:])
			}
		}
		require.NoError(t, mpi.Allreduce(c, src, src, sum))
		require.EqualValues(t, 3, src[1][39_999])
		require.NoError(t, mpi.Scan(c, src, src, sum))
		require.EqualValues(t, 3*(c.Rank()+1), src[1][39_999])
		require.NoError(t, mpi.Reduce(c, src, src, sum, 0))
		require.EqualValues(t, []int{18, 6, 9}[c.Rank()], src[1][39_999])
	})
}

// heap chooses the back end on which placements cost no sockets.
func heap(b mpitest.Backend) bool { return b.Name == "inproc" }

// A shape is a job whose ranks are placed on hosts.
type shape struct {
	name  string
	ranks int
	hosts mpitest.Placement
}

var shapes = []shape{
	{"pair", 2, mpitest.Block(2)},
	{"apart", 2, mpitest.Block(1)},
	{"node", 7, mpitest.Block(7)},
	{"wide node", 19, mpitest.Block(19)},
	{"hosts", 4, mpitest.Block(1)},
	{"cyclic", 7, mpitest.Cyclic(3)},
	{"lanes", 6, mpitest.Block(2)},
	{"reversed", 6, mpitest.Listed(1, 1, 1, 0, 0, 0)},
	{"uneven", 10, mpitest.Listed(0, 0, 0, 0, 1, 1, 2, 2, 0, 0)},
}

// onEveryShape runs body on each of the shapes.
func onEveryShape(t *testing.T, body mpitest.Body) {
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			only := func(b mpitest.Backend) bool { return heap(b) || long && mpitest.InProcess(b) }
			mpitest.Job{Ranks: s.ranks, Options: []mpi.Option{mpitest.OnHosts(s.hosts)}, Only: only, Slowness: 4}.Run(t, body)
		})
	}
}

// The lengths lie between all those at which some algorithm gives way to another.
func TestCollectivesOnEveryShape(t *testing.T) {
	onEveryShape(t, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range []int{0, 1, 3, 50, 200, 701, 3001, 12_001, 50_001, 200_001} {
			if n*c.Size()*c.Size() <= scale(300_000, 10_000_000) {
				checkCollectives(t, c, n)
			}
		}
		for _, k := range collectives[:3] { // Their buffers do not grow with the job.
			got, want, err := k.play(newTrial(c, 50_001, 3))
			require.NoError(t, err, k.name)
			require.True(t, slices.Equal(want, got), "the result of %s", k.name)
		}
		checkCollectives(t, split(t, c, 0, -c.Rank()), 701)
	})
}

func TestManyCollectivesAtOnce(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		me := c.Rank()
		bufs, requests := make([][]span, 24), make([]mpi.Request, 24)
		for i := range bufs {
			bufs[i] = spans(i, 1+i%2*3000, me, me)
			requests[i] = mpi.Iallreduce(c, bufs[i], bufs[i], join)
		}
		barrier(t, c)
		<-requests[0].Done()
		for range requests {
			i, _, err := mpi.WaitAny(requests...)
			require.NoError(t, err)
			require.True(t, slices.Equal(spans(i, len(bufs[i]), 0, 2), bufs[i]), "collective %d", i)
		}
	})
}

func TestNonblockingCollectiveNeedsNoWait(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		buf := spans(0, 5000, c.Rank(), c.Rank())
		r := mpi.Iallreduce(c, buf, buf, join)
		if c.Rank() == 0 {
			t.Await("done")
		}
		wait(t, r)
		t.Announce("done")
		require.True(t, slices.Equal(spans(0, 5000, 0, 2), buf))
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

// halvingSum is the documented grouping of the illConditioned values of the ranks
// from lo up to hi, in nodes of the given size.
func halvingSum(lo, hi, node, n int) []float64 {
	if hi-lo == 1 {
		return illConditioned(lo, n)
	}
	if hi-lo <= node {
		node = 1
	}
	middle := lo + ((hi-lo)/node+1)/2*node
	sum := halvingSum(lo, middle, node, n)
	mpi.Sum(sum, sum, halvingSum(middle, hi, node, n))
	return sum
}

// nodeSize returns the most ranks that every run on one host is a multiple of.
func nodeSize(t *mpitest.T, c *mpi.Comm) int {
	host, err := c.SplitHost()
	require.NoError(t, err)
	firsts := make([]int, c.Size())
	require.NoError(t, mpi.Allgather(c, firsts, host.Translate(c)[:1]))
	for node := c.Size(); ; node-- {
		if c.Size()%node == 0 && !slices.ContainsFunc(slices.Collect(slices.Chunk(firsts, node)),
			func(run []int) bool { return slices.Min(run) != slices.Max(run) }) {
			return node
		}
	}
}

// checkBits checks that every reduction has the bits of the documented grouping.
func checkBits(t *mpitest.T, c *mpi.Comm, block int) {
	random := rand.New(rand.NewPCG(mpitest.Seed(), uint64(c.Rank())))
	n := block * c.Size()
	src, sum, want := illConditioned(c.Rank(), n), make([]float64, n), make([]float64, n)
	if node := nodeSize(t, c); c.Rank() == 0 {
		want = halvingSum(0, c.Size(), node, n)
		for rank := c.Size() - 1; rank >= 0; rank-- {
			mpi.Sum(sum, sum, illConditioned(rank, n))
		}
		require.True(t, c.Size() == 2 || !slices.Equal(sum, want), "the values are too tame to show a grouping")
	}
	require.NoError(t, mpi.Bcast(c, want, 0))
	for i := range scale(1, 10) {
		dawdle(random)
		require.NoError(t, mpi.Allreduce(c, sum, src, mpi.Sum))
		require.True(t, slices.Equal(want, sum), "Allreduce of %d values on %d ranks", n, c.Size())
		clear(sum)
		root := (i + 1) % c.Size()
		require.NoError(t, mpi.Reduce(c, sum, src, mpi.Sum, root))
		require.True(t, c.Rank() != root || slices.Equal(want, sum), "Reduce of %d values on %d ranks", n, c.Size())
		require.NoError(t, mpi.ReduceScatter(c, sum[:block], src, mpi.Sum))
		require.True(t, slices.Equal(want[c.Rank()*block:][:block], sum[:block]), "ReduceScatter of %d values on %d ranks", n, c.Size())
	}
}

// A scan's bits must not depend on whether it passes through shared memory.
func TestScanBitsAreTheSameOnABoard(t *testing.T) {
	onEveryShape(t, func(t *mpitest.T, c *mpi.Comm) {
		warm(t, c)
		for _, n := range []int{20, 3000, 20_000} {
			src, sum, want := illConditioned(c.Rank(), n), make([]float64, n), make([]float64, n)
			wait(t, mpi.Iscan(c, want, src, mpi.Sum))
			require.NoError(t, mpi.Scan(c, sum, src, mpi.Sum))
			require.True(t, slices.Equal(want, sum), "%d values", n)
		}
	})
}

func TestReductionBitsAreReproducible(t *testing.T) {
	mpitest.Run(t, 8, func(t *mpitest.T, c *mpi.Comm) {
		for _, ranks := range []int{3, 5, 7, 8} {
			if part := firstRanks(t, c, ranks); part != nil {
				checkBits(t, part, 16)
				checkBits(t, part, 700)
			}
		}
	})
	onEveryShape(t, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range []int{100, 3000, 40_000} {
			checkBits(t, c, n/c.Size())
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
