package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// Neighbours that do little but exchange messages are better off dozing on one core
// if their cores are far apart, and lingering on two if not. That can change at any
// moment, so they time both. They must agree, because a mixture is slowest.

const (
	// bar is how many waits share a look at the clock.
	bar = 64
	// A bar of slowBar or more has work that is worth a core.
	slowBar = bar * 2 * time.Microsecond
	// worseBars is how many bars in a row must be worse than the other way's last.
	worseBars = 4
	// The other way is tried once in each epoch.
	epoch = 50 * time.Millisecond
)

// A habit is how a group's neighbours wait: they doze if its low bit is set. The
// other bits hold the epoch of its last change.
type habit struct{ atomic.Int64 }

// A rhythm times a member's waits for neighbours. Goroutines that share the member
// may lose each other's counts.
type rhythm struct {
	// quick is 1 unless the last bar was slow.
	waits, quick uint32

	// lock guards the rest. The bar began at since, in the habit seen.
	lock  spin.Lock
	since time.Duration
	seen  int64
	// last is the length of the last bar of each way, and worse counts towards worseBars.
	last  [2]time.Duration
	worse int
}

// dozes counts a wait for a neighbour on d, and reports whether it should doze.
func (c *Channel) dozes(d *device) bool {
	g, r := &c.group, c.rhythm
	if g.crowded {
		return d.mode() != Manual
	}
	waits := atomic.LoadUint32(&r.waits) + 1
	if spin.StoreRelease(&r.waits, waits); waits%bar == 0 && r.lock.Grab() {
		r.endBar(g.habit, proc.Now())
		r.lock.Unlock()
	}
	return uint32(g.habit.Load())&atomic.LoadUint32(&r.quick) != 0 && d.mode() != Manual
}

func (r *rhythm) endBar(h *habit, now time.Duration) {
	took, current := now-r.since, h.Load()
	way, whole := current&1, current == r.seen
	r.since, r.seen = now, current
	if took >= slowBar {
		spin.StoreRelease(&r.quick, 0)
		return
	}
	spin.StoreRelease(&r.quick, 1)
	if r.worse++; !whole || took <= r.last[1-way] {
		r.worse = 0
	}
	if whole {
		r.last[way] = took
	}
	if this := int64(now / epoch); r.worse >= worseBars || this > current>>1 {
		h.CompareAndSwap(current, this<<1|(1-way))
	}
}
