package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// YieldCore offers the caller's core to other threads, which [runtime.Gosched] does
// not. A rank may have more threads than cores, so a worker that polls in vain can
// hold up the garbage collector. A thread that computes keeps the core for milliseconds.
func YieldCore() { spin.YieldCore() }

// manners say when a waiter offers its core to the rank's other threads. The collector's
// need it briefly, and if they have to take it by force, they may spin for a whole time
// slice on what the waiter was doing. But a thread that computes would keep it.
type manners struct {
	// due is the time of the next offer.
	due atomic.Int64
}

const (
	// tact is how long a wait lasts before an offer, and the least time between two.
	tact = 2 * time.Microsecond
	// After an offer that took greedy or more, the next waits grudge times as long.
	greedy, grudge = time.Millisecond, 32
)

func (m *manners) yieldCore(now time.Duration) {
	if int64(now) < m.due.Load() {
		return
	}
	spin.YieldCore()
	rest := tact
	if away := proc.Now() - now; away >= greedy {
		rest = grudge * min(away, longestNap)
	}
	m.due.Store(int64(now + rest))
}
