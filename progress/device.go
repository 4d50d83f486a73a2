package progress

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/sparse"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// A device is an endpoint, on one or two back ends, and all protocol state that
// goes with it.
//
// Its lock guards that state and the pending ops of its channels. Pollers only
// try the lock, and give way to posters. Arrivals are matched before it drops,
// which keeps their order. It is taken before the matching table's locks.
type device struct {
	_    [128]byte
	lock spin.Lock
	// held is set while the back end holds messages back, and activity counts
	// the polls by callers that matter; see poll. Both are written under the
	// lock and may be read without.
	held, activity uint32

	engine *Engine
	// port stands for all of ports. Posts go through a link's.
	port  poller
	table *matching.Table[*op]
	// ops is indexed by processor, and has locks of its own.
	ops []opList
	// eagerBelow is the first size that takes a rendezvous on every link.
	eagerBelow int
	// links is indexed by endpoint. used lists those that exist, and backlog
	// those that have something to send.
	links         sparse.Table[link]
	used, backlog []*link
	// arrivals stamps unexpected messages, and kept counts those that are not consumed.
	arrivals    uint64
	kept        int
	expectation expectation
	// desks is nil until a receive first waits for a neighbour.
	desks *[deskCount]desk

	// unattended is set while the background goroutine sleeps without a timeout.
	unattended bool
	// awaited counts the ops that callers have left to it. handedBack is set when
	// the last of them completes or a caller takes over: it will probably poll.
	awaited    int
	handedBack bool
	// imminent is that a request will complete sooner than its channel could tell.
	imminent hunch

	// closing is set once the rank has begun to close, and counted once the
	// links know their byes. settled is closed when the device owes nobody
	// anything.
	closing, counted bool
	settled          chan struct{}
	// stopped is why the port is closed. No op is pending after that.
	stopped *cause

	// progress holds the [Mode]. rest wakes a background goroutine that is resting.
	progress atomic.Uint32
	rest     chan struct{}

	dispatcher
	// handlers is indexed by scope. lastHandlers is what was looked up last.
	handlers     map[uint64]*handlerSet
	lastHandlers *handlerSet
	// slab is memory for small arrivals.
	slab []byte

	transfers transferTable
	parcels   parcelPool
	endpoint  int
	// tasks and messages recycle such ops. Only tasks needs a lock of its own.
	tasks, messages opList
	// ports has one for each of the engine's networks.
	ports []*port
	// These are its part of the rank's [Engine.Counters].
	retries, delayed, unexpected int64

	_ [128]byte
}

func (d *device) holding() bool       { return atomic.LoadUint32(&d.held) != 0 }
func (d *device) setHolding(v uint32) { spin.StoreRelease(&d.held, v) }

func (d *device) noteActivity() { spin.StoreRelease(&d.activity, d.activity+1) }

// release sends what the back end holds back. Requests from Failed have no device.
func (d *device) release() {
	if d != nil && d.holding() {
		d.poll(true)
	}
}

type pollResult uint8

const (
	pollIdle pollResult = iota
	// pollLocked means that somebody else has the device.
	pollLocked
	pollMoved
	// pollBulk means that something moved, and more is on its way.
	pollBulk
)

// poll makes progress for a caller. Unless it must, it does not wait for the lock.
func (d *device) poll(must bool) pollResult {
	if must {
		d.lock.Lock()
	} else if !d.lock.TryLock() {
		return pollLocked
	}
	result := d.step()
	// Where ranks share cores, an armed background goroutine gets each message before
	// the caller's next turn. So there, polling in vain has to count too.
	if result != pollIdle || d.engine.sharesCores {
		d.noteActivity()
	}
	d.lock.Unlock()
	return result
}

// step is one round of progress, under the lock.
func (d *device) step() pollResult { return d.stepFor(d) }

func (d *device) stepFor(h transport.Handler) pollResult {
	if d.stopped != nil {
		return pollIdle
	}
	if d.held != 0 {
		d.setHolding(0)
	}
	moved := d.port.Poll(h)
	if len(d.backlog) > 0 && d.flush() {
		moved = true
	}
	if !moved {
		return pollIdle
	}
	if d.closing {
		d.leave()
	}
	if d.transfers.moving == 0 && len(d.backlog) == 0 {
		return pollMoved
	}
	if d.unattended { // The caller may leave, and no event need announce the rest.
		d.unattended = false
		d.port.Wake()
	}
	return pollBulk
}
