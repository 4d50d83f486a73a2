package taskgraph

import (
	"runtime"
	"time"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

const (
	// A searcher looks at the other workers after pauses that double from
	// shortestPause to longestPause.
	shortestPause = 2 * time.Microsecond
	longestPause  = 64 * time.Microsecond
	// glances is how many polls share a look at the clock.
	glances = 4
	// After politeness in vain, it offers its core to other threads between looks.
	// Those of the collector would otherwise wait for the end of its time slice.
	politeness = 4 * time.Microsecond
)

// patience returns how long a searcher goes on once nothing happens, in a run of
// some age. An idle worker is dear to wake and an idle rank starts a wave, but the
// last search delays the fence.
func patience(age time.Duration) time.Duration {
	const share, least, most = 16, 4 * time.Microsecond, 500 * time.Microsecond
	return min(max(age/share, least), most)
}

// seek returns once the worker has got jobs, or false once the run has ended.
func (w *worker) seek() bool {
	c := &w.run.crew
	c.searching.Add(1)
	var events []progress.Event
	for ok := true; ok; events, ok = c.rest(w) {
		if w.search(events) {
			return true
		}
	}
	return false
}

// search looks for jobs among events, these first, and the other workers. It reports
// whether it has found any, and ends the worker's count as searching.
func (w *worker) search(events []progress.Event) (found bool) {
	c := &w.run.crew
	defer func() {
		if c.searching.Add(-1); found {
			c.recruit() // There may be more, and somebody has to listen.
		}
	}()
	if len(events) > 0 {
		if heard := w.receive(events, new(wire.Message)); w.pending() > 0 || !heard { // A wave must not wait.
			return w.pending() > 0
		}
	}
	if len(c.workers) == 1 && w.run.size == 1 {
		return false
	}
	now := w.run.age()
	stirred, looked, limit := now, now, patience(now)
	for pause := time.Duration(0); now-stirred < limit && !c.dismissed.Load(); now = w.run.age() {
		for range glances {
			if w.poll() {
				if stirred = max(stirred, now); w.pending() > 0 {
					return true
				}
			}
		}
		if now-stirred >= politeness {
			progress.YieldCore()
		}
		if len(c.workers) == 1 {
			continue
		}
		if now-looked >= pause {
			stolen, active := w.steal()
			if stolen {
				return true
			}
			looked, pause = now, min(max(2*pause, shortestPause), longestPause)
			if active {
				stirred = now + pause
			}
		}
		runtime.Gosched()
	}
	return false
}

// steal takes half the jobs of another worker, or else reports whether any has got
// a job since the last look. A lone job is left for one look: its worker is likely to
// be about to run it, with its data in the cache.
func (w *worker) steal() (stolen, active bool) {
	workers := w.run.crew.workers
	for i := 1; i < len(workers); i++ {
		victim := workers[(w.index+i)%len(workers)]
		var taken readyQueue
		victim.mu.Lock()
		fresh := victim.ready.stamp != w.seen[victim.index]
		if n := victim.ready.len(); n > 1 || n == 1 && !fresh {
			taken = victim.ready.halve()
		}
		w.seen[victim.index], active = victim.ready.stamp, active || fresh
		victim.mu.Unlock()
		if taken.len() > 0 {
			w.mu.Lock()
			w.ready.merge(taken)
			w.mu.Unlock()
			return true, true
		}
	}
	return false, active
}
