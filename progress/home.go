package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// Ranks that share cores go at the pace of the fullest. The kernel takes hundreds of
// milliseconds to even out processes that keep yielding, since all of them look too
// busy to move. So a host's ranks take its cores in turn as their homes, and a waiter
// that has company elsewhere goes home. The kernel stays free to overrule it.
type home struct {
	// turn is the rank's place among those of its host, from one, once it is known.
	turn atomic.Int32
	// due is the time of the next look.
	due atomic.Int64
}

const (
	// homeLook is the least time between looks.
	homeLook = 500 * time.Microsecond
	// A move may lead behind a rank that computes. So the next one waits for homePatience
	// times as long as this one took, with its first yield.
	homePatience = 16
)

// goHome is for a waiter that has just found its core shared.
func (e *Engine) goHome(now time.Duration) {
	h := &e.home
	due := h.due.Load()
	if int64(now) < due || !h.due.CompareAndSwap(due, int64(now+homeLook)) {
		return
	}
	if h.turn.Load() == 0 {
		turn := int32(0)
		for rank := range e.rank + 1 {
			if e.Host(rank) == e.Host(e.rank) {
				turn++
			}
		}
		h.turn.Store(turn)
	}
	if spin.MoveToCore(int(h.turn.Load()) - 1) {
		spin.YieldCore()
		h.due.Add(int64(homePatience * (proc.Now() - now)))
	}
}
