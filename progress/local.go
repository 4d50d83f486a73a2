package progress

import (
	"runtime"
	"sync/atomic"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/transport"
)

// Neighbours are members of one rank. A message between them takes the loop of its
// destination's device. Its sender matches and copies it, so its receiver has
// nothing to poll for.
//
// That receiver can linger, and keep its core, or doze: park, to be woken on the
// sender's processor. Dozing keeps every cache line on one core, and wins if the
// neighbours have no work that two cores could share, or too few cores.

// clearLoop reports whether l is a loop on which no message would be overtaken.
func (l *link) clearLoop() bool { return l.loop && l.messages.head == nil && !l.down }

// deliver passes a message round a loop.
func (l *link) deliver(h transport.Header, payload []byte) {
	if l.traffic != nil {
		l.countMessage(h, payload)
	}
	if d := l.dev; d.desks == nil || !d.desk(h.A).serve(h, payload) {
		d.Received(l.endpoint, h, payload)
	} else if l.repay(h.A, 1, eagerCost(len(payload))) {
		l.credit, l.owed = l.credit+l.owed, 0
	}
}

// isNeighbour reports whether a source is certain to be one. It need not be valid.
func (c *Channel) isNeighbour(source int) bool {
	members := c.group.Members
	return c.rhythm != nil && uint(source) < uint(len(members)) && int(members[source]) == c.engine.rank
}

// unburdened reports whether the device can do without a caller's polls.
func (d *device) unburdened() bool {
	return d.held == 0 && len(d.transfers.free) == len(d.transfers.all)
}

// linger spins briefly while *state is as given, and reports whether it has changed.
func (c *Channel) linger(state *uint32, was uint32) bool {
	const spins = 128
	for i := 0; i < spins && !c.group.crowded && c.engine.queued.Load() == 0; i++ {
		if atomic.LoadUint32(state) != was {
			return true
		}
		spin.Pause()
	}
	return false
}

// awaitsNeighbour reports whether only a neighbour can complete the pending op o.
func (o *op) awaitsNeighbour() bool {
	c := o.ch
	return (o.kind == kindReceive || o.kind == kindProbe || o.kind == kindClaim) && c.rhythm != nil &&
		(c.group.local || c.isNeighbour(int(o.entry.Key.Source)))
}

// awaitNeighbour is the start of a wait. If r awaits a neighbour, it lingers, or
// dozes until r completes or has bulk to move. A dozer cannot watch a context.
func (r Request) awaitNeighbour(mayDoze bool) {
	d := r.lock()
	if d == nil {
		return
	}
	switch o, c := r.op, r.op.ch; {
	case !o.awaitsNeighbour() || !d.unburdened():
		d.lock.Unlock()
	case mayDoze && !o.berth.Taken() && c.dozes(d):
		o.rare = true
		o.berth.Park(&d.lock)
	default:
		d.lock.Unlock()
		c.linger(&o.state, r.use)
	}
}

// rouse wakes the op's dozer, if it has one.
func (o *op) rouse() {
	if o.berth.Taken() {
		o.dev.engine.rouse(&o.berth)
	}
}

// roused is a bit of an engine's count of queued waiters. It stands for all dozers
// that were woken since a poller last yielded, which spares them counting.
const roused = 1 << 30

func (e *Engine) rouse(b *proc.Berth) {
	if e.queued.Load()&roused == 0 {
		e.queued.Or(roused)
	}
	b.Wake()
}

// yield gives the processor to the waiters that are queued for it.
func (e *Engine) yield() {
	if e.queued.Load()&roused != 0 {
		e.queued.And(^roused)
	}
	runtime.Gosched()
}
