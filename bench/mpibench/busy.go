package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// compute does arithmetic until done, and never blocks or yields.
func compute(done func() bool) {
	var state uint64
	for !done() {
		for range 256 {
			state = state*6364136223846793005 + 1
		}
	}
	runtime.KeepAlive(state)
}

// busy times each round trip while another goroutine computes.
func busy(b *bench) error {
	l, err := b.newLane(0, 1, 0)
	if err != nil {
		return err
	}
	var (
		wg   sync.WaitGroup
		stop atomic.Bool
	)
	wg.Go(func() { compute(stop.Load) })
	defer wg.Wait()
	defer stop.Store(true)

	// Room enough that growth starts no collection while the clock runs.
	trips := make([]time.Duration, 0, b.timing.measure/(100*time.Nanosecond))
	timedTrip := func(l *lane, last bool) (bool, error) {
		start := time.Now()
		last, err := l.pingPong(last)
		trips = append(trips, time.Since(start))
		return last, err
	}
	for _, length := range b.timing.phases() {
		trips = trips[:0]
		if _, err := l.repeat(timedTrip, time.Now().Add(length)); err != nil {
			return err
		}
	}
	stop.Store(true)
	if err := l.checkPingPong(); err != nil || b.rank != 0 {
		return err
	}

	slices.Sort(trips)
	var total time.Duration
	for _, t := range trips {
		total += t
	}
	n := len(trips)
	fmt.Fprintf(b.stderr, "%s: %d round trips, mean %.4f us, 99th percentile %.4f us\n",
		b.label, n, total.Seconds()/float64(n)*1e6, trips[n*99/100].Seconds()*1e6)
	return b.report(trips[n/2].Seconds()*1e6, "us")
}
