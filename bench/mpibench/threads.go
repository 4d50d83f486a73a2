package main

import (
	"errors"
	"sync"
	"time"
)

func mtRate(b *bench) error {
	round, err := b.measureLanes(b.window(), (*lane).stream, (*lane).checkStream)
	if err != nil {
		return err
	}
	return b.report(float64(b.window())/round/1e6, "Mmsg/s")
}

func mtLatency(b *bench) error {
	round, err := b.measureLanes(1, (*lane).pingPong, (*lane).checkPingPong)
	if err != nil {
		return err
	}
	return b.report(round*float64(b.threads)/2*1e6, "us")
}

// measureLanes runs a lane for each thread. It returns the seconds per round,
// with all lanes' rounds counted together.
func (b *bench) measureLanes(window int, round exchange, verify func(*lane) error) (seconds float64, err error) {
	lanes := make([]*lane, b.threads)
	for tag := range lanes {
		if lanes[tag], err = b.newLane(tag, window, b.words); err != nil {
			return 0, err
		}
		if b.comms {
			if lanes[tag].comm, err = b.world.Dup(); err != nil {
				return 0, err
			}
		}
	}
	for _, length := range b.timing.phases() {
		if seconds, err = b.runLanes(lanes, round, length); err != nil {
			return 0, err
		}
	}
	for _, l := range lanes {
		if err := verify(l); err != nil {
			return 0, err
		}
		if b.comms {
			if err := l.comm.Free(); err != nil {
				return 0, err
			}
		}
	}
	return seconds, nil
}

// runLanes starts the lanes together, and stops the clock when all have ended.
func (b *bench) runLanes(lanes []*lane, round exchange, length time.Duration) (float64, error) {
	var (
		wg     sync.WaitGroup
		start  time.Time // Set before gate closes.
		gate   = make(chan struct{})
		rounds = make([]int, len(lanes))
		errs   = make([]error, len(lanes))
	)
	for i, l := range lanes {
		wg.Go(func() {
			<-gate
			rounds[i], errs[i] = l.repeat(round, start.Add(length))
		})
	}
	err := b.world.Barrier() // What fails the barrier fails the lanes too.
	start = time.Now()
	close(gate)
	wg.Wait()
	elapsed := time.Since(start)

	total := 0
	for _, n := range rounds {
		total += n
	}
	return elapsed.Seconds() / float64(total), errors.Join(err, errors.Join(errs...))
}

// repeat runs rounds until rank 1 sees the deadline pass. That rank reads the
// clock every round until rounds prove quick, then every 16th.
func (l *lane) repeat(round exchange, deadline time.Time) (rounds int, err error) {
	for rounds = 1; ; rounds++ {
		last := l.rank == 1 && (rounds < 1024 || rounds%16 == 0) && time.Until(deadline) < 0
		if last, err = round(l, last); last || err != nil {
			return rounds, err
		}
	}
}
