package main

import (
	"math"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// cgSteps is the number of conjugate gradient steps in each solve.
const cgSteps = 25

// A solver holds one rank's block of the matrix and of each vector.
type solver struct {
	comm       *mpi.Comm
	a          matrix
	x, z, r, q []float64

	// Allgather takes blocks of one length, so whole is padded at its end, and
	// the last ranks may have fewer rows than the others, or none.
	whole []float64 // The search direction, gathered.
	block []float64 // This rank's block of whole.
	p     []float64 // That block without padding.

	communication time.Duration // Spent in collectives, waiting included.
}

func newSolver(comm *mpi.Comm, c class) *solver {
	blockLen := (c.n + comm.Size() - 1) / comm.Size()
	start := comm.Rank() * blockLen
	lo, hi := min(start, c.n), min(start+blockLen, c.n)

	vector := func() []float64 { return make([]float64, hi-lo) }
	whole := make([]float64, blockLen*comm.Size())
	return &solver{
		comm: comm,
		a:    generate(c, lo, hi),
		x:    vector(), z: vector(), r: vector(), q: vector(),
		whole: whole,
		block: whole[start : start+blockLen],
		p:     whole[lo:hi],
	}
}

// inversePower returns the eigenvalue estimate after the given number of
// iterations, and the norm of the last solve's residual.
func (s *solver) inversePower(shift float64, iterations int) (zeta, residual float64, err error) {
	for i := range s.x {
		s.x[i] = 1
	}
	for range iterations {
		if err := s.solve(); err != nil {
			return 0, 0, err
		}
		// One reduction serves all three dot products.
		dots := []float64{dot(s.x, s.z), dot(s.z, s.z), dot(s.r, s.r)}
		if err := s.timed(func() error { return mpi.Allreduce(s.comm, dots, dots, mpi.Sum) }); err != nil {
			return 0, 0, err
		}
		zeta, residual = shift+1/dots[0], math.Sqrt(dots[2])
		norm := math.Sqrt(dots[1])
		for i, z := range s.z {
			s.x[i] = z / norm
		}
	}
	return zeta, residual, nil
}

// solve sets z to an approximate solution of A z = x, and r to x - A z.
func (s *solver) solve() error {
	clear(s.z)
	copy(s.r, s.x)
	copy(s.p, s.x)
	rho, err := s.globalDot(s.r, s.r)
	if err != nil {
		return err
	}
	for range cgSteps {
		if err := s.multiply(); err != nil {
			return err
		}
		pq, err := s.globalDot(s.p, s.q)
		if err != nil {
			return err
		}
		alpha := rho / pq
		addScaled(s.z, s.z, alpha, s.p)
		addScaled(s.r, s.r, -alpha, s.q)

		previous := rho
		if rho, err = s.globalDot(s.r, s.r); err != nil {
			return err
		}
		addScaled(s.p, s.r, rho/previous, s.p)
	}

	// Rounding makes r drift from the true residual, so compute that afresh.
	copy(s.p, s.z)
	if err := s.multiply(); err != nil {
		return err
	}
	addScaled(s.r, s.x, -1, s.q)
	return nil
}

// multiply sets q to A p.
func (s *solver) multiply() error {
	if err := s.timed(func() error { return mpi.Allgather(s.comm, s.whole, s.block) }); err != nil {
		return err
	}
	s.a.multiply(s.q, s.whole)
	return nil
}

// globalDot returns the dot product of two distributed vectors.
func (s *solver) globalDot(x, y []float64) (float64, error) {
	sum := dot(x, y)
	err := s.timed(func() (err error) {
		sum, err = mpi.AllreduceOne(s.comm, sum, mpi.Sum)
		return err
	})
	return sum, err
}

func (s *solver) timed(collective func() error) error {
	start := time.Now()
	err := collective()
	s.communication += time.Since(start)
	return err
}

func dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// addScaled sets dst to x + factor y.
func addScaled(dst, x []float64, factor float64, y []float64) {
	for i := range dst {
		dst[i] = x[i] + factor*y[i]
	}
}
