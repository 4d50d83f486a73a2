package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

const (
	// Naps start at the resolution of Go's timers, and double up to longestNap.
	shortestNap = time.Millisecond
	longestNap  = 4 * time.Millisecond
	// linger is how long to poll for what is about to come, rather than pay for a wake-up.
	linger = 20 * time.Microsecond
)

// serve is a device's background goroutine. It returns when the device stops.
//
// Normally it sleeps with the device armed, and traffic wakes it. But a wake-up
// costs sender and receiver far more than a message does, so while callers are
// busy polling, it leaves the device unarmed and only looks in between naps.
func (d *device) serve() {
	var (
		callers gauge
		nap     time.Duration
		movedAt time.Duration
	)
	for {
		now := proc.Now()
		busy := callers.busy(atomic.LoadUint32(&d.activity), now, d.engine.sharesCores) || d.mode() == Polling && d.engine.awaited.Load() == 0
		if busy {
			nap = min(max(2*nap, shortestNap), longestNap)
		} else {
			nap = 0
		}
		if !busy || d.holding() {
			d.lock.Lock()
		} else if !d.lock.TryLock() {
			d.port.Sleep(nap)
			continue
		}
		if d.engine.startTask(); d.stopped != nil {
			d.lock.Unlock()
			return
		}
		if d.unattended = false; d.resting() {
			d.lock.Unlock()
			<-d.rest
			continue
		}
		moved := d.step() != pollIdle
		if moved {
			movedAt = proc.Now()
		}
		if d.handedBack && !busy && d.transfers.moving == 0 && len(d.backlog) == 0 {
			busy, nap = true, shortestNap
		}
		d.handedBack = false
		expecting := d.transfers.moving > 0 && now-movedAt < linger && !d.engine.crowded
		sleep := busy || !moved && !expecting && d.port.Arm()
		d.unattended = sleep && !busy
		d.lock.Unlock()
		if sleep {
			d.port.Sleep(nap)
			proc.RouseMonitor()
		} else if d.engine.queued.Load() != 0 {
			d.engine.yield()
		}
	}
}

// handOver leaves the device to its background goroutine, for a caller that
// holds the lock and is about to stop polling.
func (d *device) handOver() {
	if d.stopped != nil { // Its port is closed, but promises and modes outlast that.
		return
	}
	spin.StoreRelease(&d.activity, 0)
	if d.handedBack = false; d.mode() == Manual {
		d.endRest()
	}
	if len(d.backlog) > 0 || !d.port.Arm() {
		d.port.Wake()
	}
}

// takeOver has the background goroutine nap, for a caller that is waiting anyway.
// Otherwise its message would wake that, at a worse moment and its sender's cost.
func (d *device) takeOver() {
	if !d.lock.TryLock() {
		return
	}
	wake := d.claimNap()
	d.lock.Unlock()
	if wake {
		d.port.Wake()
	}
}

// claimNap reports whether the background goroutine, once woken, will take a nap.
func (d *device) claimNap() bool {
	idle := d.unattended && d.awaited == 0
	if idle {
		d.unattended, d.handedBack = false, true
	}
	return idle
}

// A gauge judges from a device's activity whether callers are serving it.
type gauge struct {
	count uint32
	since time.Duration
}

// busy takes a sample. Callers that share cores are off them for most of the time, so
// any poll of theirs will do.
func (m *gauge) busy(count uint32, now time.Duration, sharesCores bool) bool {
	// enough polls, or a nap, make a sample. Busy is one poll per interval.
	const enough, interval = 8, 125 * time.Microsecond
	if count < m.count { // A caller has handed over.
		*m = gauge{since: now}
		return false
	}
	polls, elapsed := count-m.count, now-m.since
	if sharesCores && polls > 0 {
		*m = gauge{count, now}
		return true
	}
	if polls < enough && elapsed < shortestNap {
		return false
	}
	*m = gauge{count, now}
	return time.Duration(polls)*interval >= elapsed
}
