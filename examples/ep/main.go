// Ep is the EP kernel of the NAS Parallel Benchmarks, for any number of ranks.
//
//	gompirun -n 4 ./examples/ep [-class S|W|A]
//
// It turns one sequence of uniform random numbers into Gaussian pairs by the polar
// method, counts them in square rings, and fails unless their sums agree with the
// published ones. Each rank skips ahead to its part of the sequence, so the only
// communication is a reduction at the end.
package main

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/examples/internal/nas"
)

// A class is one of the benchmark's problem sizes.
type class struct {
	pairs int
	sums  complex128 // The published sums of x and of y.
}

var classes = map[string]class{
	"S": {1 << 24, complex(-3.247834652034740e3, -6.958407078382297e3)},
	"W": {1 << 25, complex(-2.863319731645753e3, -6.320053679109499e3)},
	"A": {1 << 28, complex(-4.295875165629892e3, -1.580732573678431e4)},
}

const (
	seed nas.Generator = 271828183
	// tolerance is the largest relative error that verifies.
	tolerance = 1e-8
)

func main() { nas.Main(classes, run) }

// A tally sums up some pairs.
type tally struct {
	sums  complex128
	rings [10]int
}

func (t tally) plus(other tally) tally {
	t.sums += other.sums
	mpi.Sum(t.rings[:], t.rings[:], other.rings[:])
	return t
}

// draw tallies those of the pairs [lo, hi) that fall into the unit circle.
func draw(lo, hi int) (t tally) {
	g := seed.After(2 * lo)
	for range hi - lo {
		x := 2*g.Next() - 1
		y := 2*g.Next() - 1
		if square := x*x + y*y; square <= 1 {
			scale := math.Sqrt(-2 * math.Log(square) / square)
			x, y = x*scale, y*scale
			t.sums += complex(x, y)
			t.rings[int(max(math.Abs(x), math.Abs(y)))]++
		}
	}
	return t
}

// run solves the problem. Rank 0 reports to out, and fails if the sums are wrong.
func run(world *mpi.Comm, c class, out io.Writer) error {
	if err := world.Barrier(); err != nil {
		return err
	}
	start := time.Now()
	t, err := mpi.AllreduceOne(world, draw(nas.Share(world, c.pairs)), mpi.OpOf(tally.plus))
	if err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "NAS EP: pairs %d, ranks %d\n", c.pairs, world.Size())
	fmt.Fprintf(out, "sums = %.15e %.15e\n", real(t.sums), imag(t.sums))
	fmt.Fprintln(out, "counts =", t.rings)
	fmt.Fprintf(out, "time = %.3f s\n", time.Since(start).Seconds())
	relative := max(math.Abs(real(t.sums)/real(c.sums)-1), math.Abs(imag(t.sums)/imag(c.sums)-1))
	if relative <= tolerance { // False for NaN.
		fmt.Fprintf(out, "verification passed: relative error %.1e\n", relative)
		return nil
	}
	return fmt.Errorf("verification failed: relative error %.1e from the published sums %v", relative, c.sums)
}
