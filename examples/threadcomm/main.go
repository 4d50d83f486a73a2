// Threadcomm runs one solver twice: with a rank for each process, and with a rank
// for each goroutine of each process. The solver cannot tell the difference.
//
//	gompirun -n 2 ./examples/threadcomm
package main

import (
	"fmt"
	"math"

	"github.com/gompi/gompi/api/mpi"
)

func main() { mpi.Main(both) }

func both(world *mpi.Comm) error {
	if err := report(world); err != nil {
		return err
	}
	// Processes need not have equally many goroutines.
	return world.RunThreads(2+world.Rank()%2, report)
}

func report(c *mpi.Comm) error {
	sweeps, hottest, err := solve(c)
	if err == nil && c.Rank() == 0 {
		fmt.Printf("%d ranks: %.6f degrees after %d sweeps\n", c.Size(), hottest, sweeps)
	}
	return err
}

const (
	cells     = 24
	tolerance = 1e-2
)

// solve finds the temperature of a heated rod with cold ends, by Jacobi's method.
func solve(c *mpi.Comm) (sweeps int, hottest float64, err error) {
	// Ranks beyond the number of cells hold none.
	rank, holders := c.Rank(), min(c.Size(), cells)
	n, left, right := 0, mpi.ProcNull, mpi.ProcNull
	if rank < holders {
		n = (rank+1)*cells/holders - rank*cells/holders
	}
	if 0 < rank && rank < holders {
		left = rank - 1
	}
	if rank+1 < holders {
		right = rank + 1
	}

	// The first and last element mirror the neighbours' cells.
	u, next := make([]float64, n+2), make([]float64, n+2)
	const change, peak = 0, 1
	most := []float64{change: math.Inf(1), peak: 0}
	for ; most[change] > tolerance; sweeps++ {
		if _, err := mpi.Sendrecv(c, u[n+1:], right, 0, u[1:2], left, 0); err != nil {
			return 0, 0, err
		}
		if _, err := mpi.Sendrecv(c, u[:1], left, 0, u[n:n+1], right, 0); err != nil {
			return 0, 0, err
		}
		clear(most)
		for i := 1; i <= n; i++ {
			next[i] = (u[i-1] + u[i+1] + 1) / 2
			most[change], most[peak] = max(most[change], next[i]-u[i]), max(most[peak], next[i])
		}
		if err := mpi.Allreduce(c, most, most, mpi.Max); err != nil {
			return 0, 0, err
		}
		u, next = next, u
	}
	return sweeps, most[peak], nil
}
