package main

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// A state says how far apart the first two cores are.
type state string

const (
	near    state = "near"
	far     state = "far"
	mixed   state = "mixed"   // It changed.
	unknown state = "unknown" // There are no two cores to pin threads to.
)

// then returns the state of an interval that starts in s and ends in next.
func (s state) then(next state) state {
	if s != next {
		return mixed
	}
	return s
}

// probe takes a millisecond or two to find the machine's state.
func probe(farFrom time.Duration) state {
	switch t, ok := crossingTime(); {
	case !ok:
		return unknown
	case t < farFrom:
		return near
	}
	return far
}

// crossingTime returns how long a cache line takes from one core to the other.
func crossingTime() (time.Duration, bool) {
	const batches, trips = 9, 500
	cores := allowedCores()
	if len(cores) < 2 || runtime.GOMAXPROCS(0) < 2 {
		return 0, false
	}
	var line struct {
		_    cpu.CacheLinePad
		turn atomic.Int32
		_    cpu.CacheLinePad
	}
	var times [2][batches]float64 // Each player's view.
	pinned := make(chan error)
	play := func(me int32) {
		runtime.LockOSThread() // For good, so that the pinned thread ends with us.
		err := pinThread(cores[me])
		for batch := range batches {
			start := time.Now()
			for range trips {
				for line.turn.Load() != me {
					continue
				}
				line.turn.Store(1 - me)
			}
			times[me][batch] = float64(time.Since(start)) / (2 * trips)
		}
		pinned <- err
	}
	go play(0)
	go play(1)
	err0, err1 := <-pinned, <-pinned
	return time.Duration(median(times[0][:])), err0 == nil && err1 == nil
}
