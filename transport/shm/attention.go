//go:build linux

package shm

import (
	"slices"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/transport"
)

// A producer reads a ring's flag right after it publishes, with no fence in
// between: one would cost a third of the message rate. So it can miss a flag
// that is set just then, while the consumer misses the message, which is still
// in the producer's store buffer. The consumer therefore goes on looking at a
// flagged ring for settleTime, far longer than a processor holds a store back.
const settleTime = 500 * time.Microsecond

const (
	// alwaysPolled is how many rings are cheaper to poll than to flag.
	alwaysPolled = 3
	// reviewPolls is how often Poll looks for rings that have gone quiet.
	reviewPolls = 1024
)

// call asks for the attention of the board's owner, on behalf of an endpoint.
// It reports whether the caller must ring the owner's doorbell.
func (b *board) call(endpoint int) bool {
	b.attention.Or(callerBit(endpoint))
	return b.asleep.Load() != 0 && b.asleep.Swap(0) != 0
}

// attend answers the calls since the last time.
func (d *device) attend(h transport.Handler) {
	callers := d.board.attention.Swap(0)
	d.dormant = slices.DeleteFunc(d.dormant, func(c *conn) bool {
		woke := callers&callerBit(c.peer) != 0 && c.in.flagged.Load() == 0
		if woke {
			d.active = append(d.active, c)
		}
		return woke
	})
	if callers&callerBit(d.self) != 0 {
		d.adopt(h)
	}
}

// review flags the rings that were quiet since the last review, or all, and
// stops polling those that have settled. It reports whether all are empty.
func (d *device) review(all bool) (empty bool) {
	empty = true
	now := proc.Now()
	d.active = slices.DeleteFunc(d.active, func(c *conn) bool {
		heard := c.heard
		c.heard = false
		if c.in.flagged.Load() == 0 {
			if heard && !all {
				return false
			}
			c.in.flagged.Store(1)
			c.flaggedAt = proc.Now()
		}
		if c.in.front() != nil {
			empty = false
			return false
		}
		if now-c.flaggedAt < settleTime {
			return false
		}
		if c.in.release() {
			c.call(d.self)
		}
		d.dormant = append(d.dormant, c)
		return true
	})
	return empty
}

func (d *device) Arm() bool {
	d.board.asleep.Store(1)
	empty := d.review(true)
	var longest time.Duration
	if d.trim(proc.Now()) {
		longest = trimPeriod
	}
	if len(d.active) > 0 { // They have yet to settle.
		longest = 2 * settleTime
	}
	d.longestSleep.Store(int64(longest))
	return empty && d.copies.empty() && d.board.attention.Load() == 0
}

func (d *device) Sleep(timeout time.Duration) {
	if timeout == 0 {
		timeout = time.Duration(d.longestSleep.Load())
	}
	d.bell.wait(timeout)
}

func (d *device) Wake() {
	d.mu.Lock()
	if !d.closed { // No peer needs to ring for this Sleep any more.
		d.board.asleep.Store(0)
	}
	d.mu.Unlock()
	d.bell.ring()
}
