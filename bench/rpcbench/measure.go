package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// A row is one case with one library.
type row struct {
	name, library string
	// call makes a batch of calls. It is repeated by goroutines on the ranks that
	// calls chooses, while another computes on those that computes chooses.
	call              caller
	batch, goroutines int
	calls, computes   func(rank int) bool
	// steps, unless zero, is how often it is repeated, whatever time that takes.
	steps int64
	// bytes is the size of the suite's payload.
	bytes int64
	// rates holds the calls a second of each round.
	rates []float64
}

// inStep is for ranks that must all make the same number of calls.
func (r *row) inStep(calls func(rank int) bool) { r.calls, r.steps = calls, 200 }

// measure is a collective that runs a case for about the given time, and returns the
// rate of all ranks together. The clock stops when all calls have ended.
func (s *suite) measure(r *row, span time.Duration) (float64, error) {
	s.payload = bytes.Repeat([]byte{1}, int(r.bytes))
	runtime.GC() // No case pays for another's garbage, or gains from its heap.
	if r.computes(s.world.Rank()) {
		defer compute()()
	}
	if err := s.world.Barrier(); err != nil {
		return 0, err
	}
	var (
		batches atomic.Int64
		group   sync.WaitGroup
	)
	start, errs := time.Now(), make([]error, r.goroutines)
	for g := range errs {
		if r.calls(s.world.Rank()) {
			group.Go(func() {
				made, err := r.repeat(start, span)
				errs[g] = err
				batches.Add(made)
			})
		}
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return 0, err
	}
	// This keeps idle ranks' waves out of the measurement.
	total, err := mpi.AllreduceOne(s.world, batches.Load(), mpi.Sum)
	err = errors.Join(err, s.node.Quiesce(context.Background()))
	return float64(total) * float64(r.batch) / time.Since(start).Seconds(), err
}

// repeat checks each result, and looks at the clock less often as it goes on.
func (r *row) repeat(start time.Time, span time.Duration) (n int64, err error) {
	for n == 0 || n < r.steps || r.steps == 0 && time.Since(start) < span {
		for end := n + 1 + n/64; n < end; n++ {
			next, err := r.call(n)
			if err != nil {
				return n, err
			}
			if next != n+1 {
				return n, fmt.Errorf("call %d returned %d", n, next)
			}
		}
	}
	return n, nil
}

// compute keeps a processor busy until it is stopped.
func compute() (stop func()) {
	var stopped atomic.Bool
	go func() {
		for !stopped.Load() {
		}
	}()
	return func() { stopped.Store(true) }
}
