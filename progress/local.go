package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/transport"
)

// A message within a rank takes the loop of its destination's device. Its sender
// matches and copies it, so its receiver has nothing to poll for.
//
// That receiver can spin, and keep its core, or doze: park in the op itself, to be
// woken on the sender's processor. Dozing keeps every cache line on one core, and
// wins if the members have no work that two cores could share, or no cores.

// clearLoop reports whether l is a loop on which no message would be overtaken.
func (l *link) clearLoop() bool { return l.loop && l.messages.head == nil && !l.down }

// deliver passes an eager message round a clear loop.
func (l *link) deliver(h transport.Header, payload []byte) {
	if l.dev.Received(l.endpoint, h, payload); !l.idle() {
		l.loopBack()
	}
}

// A rhythm times a member's waits for others of its rank.
type rhythm struct {
	waits atomic.Uint32
	// quick is set if the last bar, which ended at since, was.
	quick atomic.Bool
	since atomic.Int64
}

const (
	// bar is how many waits share a look at the clock.
	bar = 64
	// quickBeat is the time from wait to wait below which nearly all of it is spent
	// on messages, even between distant cores.
	quickBeat = 2500 * time.Nanosecond
)

// beat counts a wait, and reports whether they come in quick succession.
func (r *rhythm) beat() bool {
	if r.waits.Add(1)%bar == 0 {
		now := int64(proc.Now())
		r.quick.Store(now-r.since.Swap(now) < int64(bar*quickBeat))
	}
	return r.quick.Load()
}

// awaitsNeighbour reports whether only a sender of this rank can complete the
// pending op o, and its device has no other need of a poller.
func (o *op) awaitsNeighbour() bool {
	c, d := o.ch, o.dev
	if o.kind != kindReceive && o.kind != kindProbe && o.kind != kindClaim || c.rhythm == nil {
		return false
	}
	return c.isNeighbour(int(o.entry.Key.Source)) && d.held == 0 && len(d.transfers.free) == len(d.transfers.all)
}

// isNeighbour reports whether a valid source of a placed channel is in this rank.
func (c *Channel) isNeighbour(source int) bool {
	return c.group.local || source >= 0 && int(c.group.Members[source]) == c.engine.rank
}

// awaitNeighbour is the start of a wait. If r awaits a neighbour, it spins briefly,
// or dozes until r completes or has bulk to move. A dozer cannot watch a context.
func (r Request) awaitNeighbour(mayDoze bool) {
	const spins = 128
	d := r.lock()
	if d == nil {
		return
	}
	o, e := r.op, d.engine
	near := o.awaitsNeighbour()
	if near && mayDoze && !o.berth.Taken() && (o.ch.group.crowded || o.ch.rhythm.beat()) {
		o.rare = true
		o.berth.Park(&d.lock)
		e.queued.Add(-1)
		return
	}
	near = near && !o.ch.group.crowded
	d.lock.Unlock()
	for i := 0; near && i < spins && r.Pending() && e.queued.Load() == 0; i++ {
		spin.Pause()
	}
}

// rouse wakes the op's dozer, if it has one.
func (o *op) rouse() {
	if o.berth.Taken() {
		o.dev.engine.queued.Add(1)
		o.berth.Wake()
	}
}
