package main

import (
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// timing says how long the cases run.
type timing struct {
	warmup, measure time.Duration // The two phases of a case.
	batch           time.Duration // The least that one timed batch should last.
	burst, overlap  time.Duration // How long the sender computes in those cases.
}

// standardTiming is that of the C twin.
var standardTiming = timing{
	warmup:  50 * time.Millisecond,
	measure: 300 * time.Millisecond,
	batch:   5 * time.Millisecond,
	burst:   5 * time.Millisecond,
	overlap: 200 * time.Millisecond,
}

func (t timing) phases() []time.Duration { return []time.Duration{t.warmup, t.measure} }

// resize returns the length of the batch after one of n steps. Batches grow
// until they dwarf the barrier's skew when ranks share cores.
func (t timing) resize(n int, took time.Duration) int {
	switch {
	case took < t.batch, n < 16 && took < t.measure/4:
		return n * 2
	case took > t.measure/2 && n > 1:
		return n / 2
	}
	return n
}

// measure calls step with 0, 1, 2 and so on, equally often on all ranks. It
// returns the slowest rank's seconds per step, and the number of steps with
// the warm-up's included. A slow library runs fewer steps rather than longer.
func (b *bench) measure(step func(i int) error) (seconds float64, steps int, err error) {
	const inBatch, inPhase = 0, 1
	took := make([]time.Duration, 2)
	batch := 1
	for _, length := range b.timing.phases() {
		start, first := time.Now(), steps
		var total time.Duration
		for done := false; !done; done = took[inPhase] >= length {
			if err := b.world.Barrier(); err != nil {
				return 0, 0, err
			}
			t0 := time.Now()
			for end := steps + batch; steps < end; steps++ {
				if err := step(steps); err != nil {
					return 0, 0, err
				}
			}
			t1 := time.Now()
			took[inBatch], took[inPhase] = t1.Sub(t0), t1.Sub(start)
			if err := mpi.Allreduce(b.world, took, took, mpi.Max); err != nil {
				return 0, 0, err
			}
			total += took[inBatch]
			batch = b.timing.resize(batch, took[inBatch])
		}
		seconds = total.Seconds() / float64(steps-first)
	}
	return seconds, steps, nil
}
