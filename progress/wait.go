package progress

import (
	"time"

	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

const (
	// clockPolls is how many polls a lone waiter makes between looks at the
	// clock, its context and the other devices.
	clockPolls = 32
	// courtesy is how long a waiter keeps its processor while it knows of no
	// goroutine that needs it. Yielding is not free: it wakes an idle thread.
	courtesy = 50 * time.Microsecond
)

// A pacer decides how a waiter spends the time between polls.
type pacer struct {
	polls, refused uint32
	// since is when the wait last had cause to go on, and yielded when it last
	// gave way. Zero means that the clock has not been read.
	since, yielded time.Duration
}

// A pace is a pacer's advice.
type pace uint8

const (
	keepPolling pace = iota
	lookAround       // and then keep polling
	park
)

// after paces a waiter whose last poll of d had the given result.
func (p *pacer) after(d *device, result pollResult) pace {
	e := d.engine
	p.polls++
	if result == pollIdle && p.polls%clockPolls != 0 && !e.crowded && e.queued.Load() == 0 {
		spin.Pause()
		return keepPolling
	}
	return p.consider(d, result)
}

func (p *pacer) consider(d *device, result pollResult) pace {
	e := d.engine
	switch result {
	case pollBulk:
		p.since = 0
		fallthrough
	case pollMoved:
		if p.polls%clockPolls != 0 {
			return keepPolling
		}
		return lookAround
	case pollLocked:
		// The holder may be a thread that is waiting for this very core.
		if p.refused++; p.refused%clockPolls == 0 {
			spin.YieldCore()
		} else if e.queued.Load() == 0 {
			spin.Pause()
			return keepPolling
		}
	}

	now := proc.Now()
	if p.since == 0 {
		e.startTask()
		if p.since, p.yielded = now, now; !e.crowded {
			d.takeOver()
		}
	}
	if now-p.since >= e.spin || e.hearing.summoned.Load() {
		return park
	}
	if e.queued.Load() != 0 || e.sharesProcessors || now-p.yielded >= courtesy {
		p.yielded = now
		e.queued.Add(1)
		e.yield()
		e.queued.Add(-1)
	}
	if e.sharesCores {
		p.yieldCore(e, now)
	} else if now-p.since >= tact && e.queued.Load() == 0 {
		e.manners.yieldCore(now)
	}
	return lookAround
}

// yieldCore lets other ranks have the core. Their turns cost the waiter nothing, so
// only a tenth of that time counts as its own.
func (p *pacer) yieldCore(e *Engine, now time.Duration) {
	const ownPart = 2 * time.Microsecond
	spin.YieldCore()
	back := proc.Now()
	if back-now <= ownPart {
		return
	}
	e.goHome(back)
	away := (back - now - ownPart) * 9 / 10
	p.since, p.yielded = p.since+away, p.yielded+away
}

// await blocks while r is pending. If ch is not nil, it also cancels r when
// ch's context ends.
func (r Request) await(ch *Channel) {
	d := r.op.dev
	var expiry <-chan struct{}
	if ch != nil {
		expiry = ch.expiry
	}
	if d.engine.seated.Load() && (ch == nil || ch.rhythm != nil) {
		r.awaitNeighbour(expiry == nil)
	}
	var p pacer
	for r.op.pending(r.use) {
		result := d.poll(false)
		if !r.op.pending(r.use) {
			return
		}
		switch p.after(d, result) {
		case keepPolling:
			continue
		case lookAround:
			d.engine.pollOthers(d)
		case park:
			d.engine.sleep(1, func(int) Request { return r }, expiry)
		}
		select {
		case <-expiry:
			r.cancel(ch.expired())
			expiry, p = nil, pacer{}
		default:
		}
	}
}

// WaitAny waits for one request, zeroes its slot, and returns its index and
// outcome. It skips zero requests, and returns -1 if there are no others.
func WaitAny[H AnyRequest](requests []H) (int, Status, error) {
	var p pacer
	var timed meter.Wait // It counts for the request that ends it.
	for {
		var d *device
		for i, h := range requests {
			if r := Request(h); r.Pending() {
				if d != nil && d != r.op.dev && (d.isLate() || r.op.dev.isLate()) {
					d.poll(false) // pollOthers may leave it out.
				}
				d = r.op.dev
			} else if r.op != nil {
				if requests[i] = (H{}); timed.Begun() {
					timed.End(r.charged(), false)
				}
				s, err := r.Wait()
				return i, s, err
			}
		}
		if d == nil {
			return -1, Status{}, nil
		}
		if m := d.engine.meter; m != nil && !timed.Begun() {
			timed = m.Wait()
		}
		d.engine.pollOthers(d)
		if p.after(d, d.poll(false)) == park {
			d.engine.sleep(len(requests), func(i int) Request { return Request(requests[i]) }, nil)
			p = pacer{}
		}
	}
}

// glance is one turn of a wait that the caller loops over.
func (d *device) glance() {
	e := d.engine
	if result := d.poll(false); result == pollIdle || result == pollLocked {
		e.pollOthers(d)
		e.giveWay()
	}
}

// giveWay lets others run that need the processor of a caller who found nothing to do.
func (e *Engine) giveWay() {
	if e.startTask(); e.sharesProcessors || e.queued.Load() != 0 {
		e.yield()
	}
	if e.sharesCores {
		spin.YieldCore()
	} else {
		spin.Pause()
	}
}

// pollOthers serves the devices that a waiter on d would otherwise leave to
// their background goroutines. One on a late device keeps to itself if it can.
func (e *Engine) pollOthers(d *device) {
	for _, other := range e.devices {
		if other != d && (!d.isLate() || other.mode() == Manual) {
			other.poll(false)
		}
	}
}
