//go:build linux

package verbs

import (
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// pollBatch is how many completions one Poll handles at most.
const pollBatch = 32

func (d *device) Poll(h transport.Handler) bool {
	d.polls++
	moved := len(d.held) > 0
	d.flush()
	if d.chores.Pending() && !d.closed() {
		d.runChores()
		moved = true
	}
	if d.fetch() {
		racesync.Observe()
		for i := range d.batched {
			if done := &d.batch[i]; done.ID&requestBit != 0 {
				d.completed(done, h)
			} else {
				d.received(done, h)
			}
		}
		d.reaped += uint64(d.batched)
		d.batched = 0
		moved = true
	}
	if len(d.failing) > 0 {
		d.reportFailures(h)
		moved = true
	}
	if moved && d.refused {
		d.refused, d.repost = false, true
	}
	return moved
}

// fetch takes a batch of completions, unless one is waiting already, and
// reports whether there is one.
func (d *device) fetch() bool {
	if d.batched == 0 && d.queues != nil {
		var err error
		if d.batched, err = d.queues.Poll(d.batch[:]); err != nil {
			d.failAll(err)
		}
	}
	return d.batched > 0
}

// completed handles the completion of a request, and so of all before it.
func (d *device) completed(done *provider.Completion, h transport.Handler) {
	c := d.conns.Get(int(done.ID &^ requestBit >> 32))
	switch {
	case c.qp == nil:
	case done.Status != provider.Success:
		d.fail(c, done.Status)
	default:
		d.retire(c, uint32(done.ID)+1, nil, h)
		d.returnCredits(c)
		if c.hasPartial {
			d.advance(c)
		}
	}
}

func (d *device) Arm() bool {
	if d.repost || len(d.held) > 0 || len(d.failing) > 0 || d.chores.Pending() {
		d.repost = false
		return false
	}
	// Arming ignores completions that are queued already, so it comes first.
	if d.queues != nil && d.broken == nil && !d.armed.Swap(true) {
		if err := d.queues.Arm(); err != nil {
			d.failAll(err)
		}
	}
	return !d.fetch() && len(d.failing) == 0
}

// notify receives the adapter's events, on the provider's goroutines.
func (d *device) notify(e provider.Event) {
	if e.Kind != provider.Completed {
		d.later(func() { d.handle(e) })
		return
	}
	d.armed.Store(false)
	d.Wake()
}
