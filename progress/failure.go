package progress

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/matching"
)

// Trouble, be it a failure, a revocation or a departure, is handled in two
// steps: it is flagged in the engine, and then each device is swept of the ops
// that it dooms. A post that races with it is swept or sees the flag.

const allScopes = ^uint64(0)

func troubleBit(scope uint64) uint64 { return 1 << (scope * 0x9e3779b97f4a7c15 >> 58) }

// obstacle returns what stops all operations with this scope and tag, or nil.
func (e *Engine) obstacle(scope uint64, tag int64) *cause {
	if halt := e.halted(); halt != nil {
		return halt
	}
	return e.revocation(scope, tag)
}

// sweep fails the device's receives for which stranded finds a cause, and drops
// its doomed messages. The device's lock keeps the selected ops from being
// recycled meanwhile.
func (d *device) sweep(stranded func(r *op) *cause) {
	d.clearDesks()
	d.engine.eachTable(func(table *matching.Table[*op]) { d.sweepTable(table, stranded) })
}

func (d *device) sweepTable(table *matching.Table[*op], stranded func(r *op) *cause) {
	for _, entry := range table.Select(func(entry *matching.Entry[*op]) bool { return entry.Value.dev == d }) {
		if o := entry.Value; o.isMessage() {
			if l := o.link; d.doomed(o) && table.Remove(entry) {
				d.discard(o)
				l.loopBack()
			}
		} else if why := stranded(o); why != nil && table.Remove(entry) {
			o.fail(why)
		}
	}
}

func stranded(r *op) *cause { return r.ch.stranded(int(r.entry.Key.Source), int(r.entry.Key.Tag)) }

// requestSweep has the monitor call sweepAll, once for any number of requests.
func (e *Engine) requestSweep() {
	select {
	case e.sweeps <- struct{}{}:
	default:
	}
}

// sweepAll ends the operations that are revoked, or wait for ranks that have closed.
func (e *Engine) sweepAll() {
	e.eachDevice(func(d *device) {
		if !d.closing { // Else its receives have failed, and its messages are dropped.
			d.sweep(stranded)
		}
		for _, o := range d.sends() {
			var why *cause
			if o.whole == nil { // An order cannot be withdrawn.
				why = e.revocation(o.entry.Key.Scope, o.entry.Key.Tag)
			}
			if l := o.link; e.peers[l.rank].closed.Load() {
				l.abandon(o, cmp.Or(why, &cause{rank: l.rank, err: ErrClosed}))
			} else if why != nil {
				l.recall(o, why)
			}
		}
		if l := d.links.Get(d.endpoint); l != nil {
			l.loopBack()
		}
		if d.closing {
			d.leave()
		}
	})
}

// eachDevice calls f under the lock of each device that has not stopped.
func (e *Engine) eachDevice(f func(*device)) {
	for _, d := range e.allDevices() {
		d.lock.Lock()
		if d.stopped == nil {
			f(d)
		}
		d.lock.Unlock()
	}
}

// Abort fails the job, whose exit status will be code unless it has failed
// already. It returns the job's first failure, once this rank has heard of it.
func (e *Engine) Abort(code int, reason string) error {
	if code < 1 || code > 255 {
		code = 1
	}
	e.job.Fail(bootstrap.Failure{Rank: e.rank, Code: code, Cause: reason})
	<-e.ctx.Done()
	return e.haltError("abort")
}

func (e *Engine) haltError(op string) error {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.halt.in(e.rank, op)
}

// ExitCode returns the exit status that the job's failure asks for, or zero if
// it has not failed.
func (e *Engine) ExitCode() int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.failure == nil {
		return 0
	}
	return max(e.failure.Code, 1)
}

// blame fails the job on account of another rank.
func (e *Engine) blame(rank int, reason string) {
	e.job.Fail(bootstrap.Failure{Rank: rank, Code: 1, Cause: reason})
}

func failureCause(f *bootstrap.Failure) *cause {
	return &cause{rank: f.Rank, err: fmt.Errorf("%w: %s", ErrFailed, f.Cause)}
}

// fail ends every operation of a job that has failed.
func (e *Engine) fail(f *bootstrap.Failure) {
	e.mu.Lock()
	if e.failure == nil {
		e.failure, e.halt = f, failureCause(f)
	}
	why := e.halt
	e.mu.Unlock()
	e.trouble.Store(allScopes)
	e.end(why.in(e.rank, "run"))
	_ = e.stop(why) // The failure is the news.
}

// stop closes the devices, which revokes their keys, and only then fails their
// ops: nobody touches a buffer after its owner has it back.
func (e *Engine) stop(why *cause) (err error) {
	e.eachDevice(func(d *device) {
		d.stopped = why
		err = errors.Join(err, d.port.Close())
		for _, l := range d.used {
			l.down, l.direct, l.planner = true, false, nil
			if l.bulk = (parcelQueue{}); l.verdict != nil {
				l.verdict.Stop()
			}
		}
		for _, o := range d.sends() {
			o.link.abandon(o, why)
		}
		for _, t := range d.transfers.all {
			if o := t.op; o != nil {
				t.link.endTransfer(t)
				o.fail(why)
			}
		}
		d.sweep(func(*op) *cause { return why })
		d.endRest()
	})
	e.noteStopped()
	return err
}

// verdictDelay is how long a lost connection waits for a better explanation
// from the control channel: that the peer has closed, or how it died.
const verdictDelay = 3 * time.Second

// Down implements [transport.Handler].
func (d *device) Down(endpoint int, err error) { d.linkTo(endpoint).lose(err) }

// lose stops using the link. Its ops stay pending until the verdict.
func (l *link) lose(err error) {
	if l.down {
		return
	}
	l.down, l.direct = true, false
	l.awaitVerdict(err)
}

// awaitVerdict starts the wait, and again while the control channel seems to be
// behind: the peer has said bye and its news has yet to come, or closings come in a
// flood, among which the peer's may be.
func (l *link) awaitVerdict(err error) {
	const flood = 32
	d, e := l.dev, l.dev.engine
	heard := e.closings.Load()
	l.verdict = time.AfterFunc(verdictDelay, func() {
		d.lock.Lock()
		closed := e.peers[l.rank].closed.Load()
		explained := d.stopped != nil || closed && l.inbound+l.outbound+len(l.offers) == 0
		behind := !explained && (l.parted && !closed || e.closings.Load()-heard > flood)
		if behind {
			l.awaitVerdict(err)
		}
		d.lock.Unlock()
		if !explained && !behind {
			e.blame(l.rank, fmt.Sprintf("unreachable from rank %d over %s: %v", e.rank, e.Transport(l.rank), err))
		}
	})
}
