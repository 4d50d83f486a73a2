package progress

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/internal/proc"
)

// Status describes a message.
type Status struct {
	// Source is the sender's rank in the channel. Count is in elements.
	Source, Tag, Count int
}

// A Request is an operation in progress. The call that reports its completion
// consumes it, and all copies of it. The zero Request is complete.
type Request struct {
	op  *op
	use uint32
}

// Pending reports whether the operation has yet to complete. It makes no progress.
func (r Request) Pending() bool { return r.op != nil && r.op.pending(r.use) }

// lock returns the request's device, locked, or nil unless it is pending.
func (r Request) lock() *device {
	if !r.Pending() {
		return nil
	}
	d := r.op.dev
	d.lock.Lock()
	if !r.Pending() {
		d.lock.Unlock()
		return nil
	}
	return d
}

// Wait blocks until the operation completes, and consumes the request.
func (r Request) Wait() (Status, error) {
	if r.op == nil {
		return Status{}, nil
	}
	if r.op.pending(r.use) || r.op.task {
		if r.op.dev.engine.meter == nil {
			r.block()
		} else {
			r.timed(Request.block, false)
		}
	}
	r.op.dev.release()
	return r.collect()
}

// block returns once r is not pending.
func (r Request) block() {
	if r.op.task {
		if r.join(); r.Pending() {
			r.op.dev.engine.sleep(1, func(int) Request { return r }, nil)
		}
	}
	r.await(nil)
}

// finish is Wait for the request of a blocking call, whose context nobody else
// watches.
func (r Request) finish() (Status, error) {
	r.await(r.op.ch)
	return r.collect()
}

// collect consumes a request that is not pending, and returns its outcome.
func (r Request) collect() (s Status, err error) {
	o, home := r.op, r.op.home
	home.lock.Lock()
	if !r.ripe() {
		home.lock.Unlock()
		return Status{}, ErrConsumed
	}
	var annex *Annex
	if s = o.status(); o.rare {
		if annex, err = o.annex, o.err; o.clear() != nil {
			s.Count = 0
		}
	}
	home.put(o)
	if home.unlock(); annex != nil {
		err = consumed(annex, err)
	}
	return s, err
}

// ripe reports whether the request has finished and is not consumed.
func (r Request) ripe() bool { return atomic.LoadUint32(&r.op.state) == r.use|finished }

// AnyRequest is a [Request], or a type defined from it.
type AnyRequest interface {
	~struct {
		op  *op
		use uint32
	}
}

// WaitAll waits for all requests, even after an error, and joins their errors.
func WaitAll[H AnyRequest](requests []H) error {
	var errs []error
	for len(requests) > 0 {
		n := consumeRun(requests)
		if n == 0 {
			if _, err := Request(requests[0]).Wait(); err != nil {
				errs = append(errs, err)
			}
		}
		requests = requests[max(n, 1):]
	}
	return errors.Join(errs...)
}

// consumeRun consumes, under one lock, the leading requests that have succeeded
// and share a home. It returns how many.
func consumeRun[H AnyRequest](requests []H) (n int) {
	first := Request(requests[0])
	if first.op == nil || !first.ripe() {
		return 0
	}
	first.op.dev.release()
	home := first.op.home
	home.lock.Lock()
	for _, h := range requests {
		r := Request(h)
		if r.op == nil || r.op.home != home || !r.ripe() || r.op.rare || home.room < 0 {
			break
		}
		home.put(r.op)
		n++
	}
	home.unlock()
	return n
}

// Test makes progress without blocking. If the operation has completed, it
// reports true and consumes the request as Wait does.
func (r Request) Test() (bool, Status, error) {
	switch {
	case !r.Pending():
	case r.op.dev.engine.meter == nil:
		r.op.dev.glance()
	default:
		r.timed(func(r Request) { r.op.dev.glance() }, true)
	}
	if r.Pending() {
		return false, Status{}, nil
	}
	s, err := r.Wait()
	return true, s, err
}

var closedChannel = make(chan struct{})

func init() { close(closedChannel) }

// Done returns a channel that is closed once Wait will not block. While requests tend
// to complete within microseconds, it first polls for that long.
func (r Request) Done() <-chan struct{} {
	d := r.lock()
	if d == nil {
		return closedChannel
	}
	defer d.lock.Unlock()
	if r.op.kind != kindPromise && (r.op.watch == nil || r.op.watch.done == nil) && d.imminent.due() {
		d.lock.Unlock()
		for start := proc.Now(); r.Pending() && proc.Now()-start < linger; {
			d.glance()
		}
		d.lock.Lock()
		if d.imminent.settle(!r.Pending()); !r.Pending() {
			return closedChannel
		}
	}
	w := r.op.awaited()
	if w.done == nil {
		w.done = make(chan struct{})
	}
	switch {
	case r.op.task:
		d.engine.startTask()
	case d.mode() == Manual:
		d.handOver()
	default:
		d.hire()
	}
	return w.done
}

// Cancel asks the operation to stop, unless it has been matched. The request
// still has to complete; if its error matches [context.Canceled], nothing was
// delivered.
func (r Request) Cancel() { r.cancel(localCause(context.Canceled)) }

func (r Request) cancel(why *cause) {
	d := r.lock()
	if d == nil {
		return
	}
	defer d.lock.Unlock()
	switch o := r.op; {
	case o.kind == kindSend:
		l := o.link
		l.recall(o, why)
		l.loopBack()
	case o.cancel != nil:
		go d.engine.Guard(o.cancel)
		o.cancel = nil
	case o.transfer == nil && o.table().Remove(&o.entry):
		o.fail(why)
	}
}

// obey makes a request that no call is waiting for follow its channel's context.
func (r Request) obey(ch *Channel) {
	if d := r.lock(); d != nil {
		r.follow(ch)
		d.lock.Unlock()
	}
}

// follow is obey under the device's lock.
func (r Request) follow(ch *Channel) {
	r.op.watched().unhook = context.AfterFunc(ch.ctx, func() { r.cancel(ch.expired()) })
}
