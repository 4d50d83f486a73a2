// Cg is the CG kernel of the NAS Parallel Benchmarks, for any number of ranks.
//
//	gompirun -n 4 ./examples/cg [-class S|W|A]
//
// It estimates an eigenvalue of a sparse symmetric matrix by inverse power
// iteration, solving each system by conjugate gradients, and fails unless the
// estimate, zeta, agrees with the published one.
//
// Each rank stores one block of the matrix's rows and the same block of each
// vector. A product gathers the vector first, and a dot product is a reduction.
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
	n          int     // The order of the matrix.
	nonzeros   int     // Random entries in each vector that generates it.
	shift      float64 // Taken off its diagonal.
	iterations int     // Of the inverse power method.
	zeta       float64 // The published result.
}

var classes = map[string]class{
	"S": {n: 1400, nonzeros: 7, shift: 10, iterations: 15, zeta: 8.5971775078648},
	"W": {n: 7000, nonzeros: 8, shift: 12, iterations: 15, zeta: 10.362595087124},
	"A": {n: 14000, nonzeros: 11, shift: 20, iterations: 15, zeta: 17.130235054029},
}

// tolerance is the largest relative error that verifies.
const tolerance = 1e-10

func main() { nas.Main(classes, run) }

// run solves the problem. Rank 0 reports to out, and fails if zeta is wrong.
func run(world *mpi.Comm, c class, out io.Writer) error {
	s := newSolver(world, c)
	if err := world.Barrier(); err != nil {
		return err
	}
	start := time.Now()
	zeta, residual, err := s.inversePower(c.shift, c.iterations)
	if err != nil || world.Rank() != 0 {
		return err
	}
	elapsed := time.Since(start)

	fmt.Fprintf(out, "NAS CG: order %d, iterations %d, ranks %d\n", c.n, c.iterations, world.Size())
	fmt.Fprintf(out, "zeta = %.13f\n", zeta)
	fmt.Fprintf(out, "residual = %.1e\n", residual)
	fmt.Fprintf(out, "time = %.4f s, of which %.4f s in communication\n", elapsed.Seconds(), s.communication.Seconds())
	relative := math.Abs(zeta-c.zeta) / c.zeta
	if relative <= tolerance { // False for NaN.
		fmt.Fprintf(out, "verification passed: relative error %.1e\n", relative)
		return nil
	}
	return fmt.Errorf("verification failed: relative error %.1e from the published %.13f", relative, c.zeta)
}
