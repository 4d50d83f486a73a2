package progress

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/internal/spin"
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

// Failed returns a request that has completed with err.
func Failed(err error) Request {
	return Request{op: &op{state: finished, rare: true, extra: extra{err: err}}}
}

func (r Request) pending() bool { return r.op != nil && r.op.pending(r.use) }

// lock returns the request's device, locked, or nil unless it is pending.
func (r Request) lock() *device {
	if !r.pending() {
		return nil
	}
	d := r.op.dev
	d.lock.Lock()
	if !r.pending() {
		d.lock.Unlock()
		return nil
	}
	return d
}

// Wait blocks until the operation completes, and consumes the request.
func (r Request) Wait() (Status, error) {
	o := r.op
	if o == nil {
		return Status{}, nil
	}
	if o.pending(r.use) {
		r.await(nil)
	}
	if !r.consume() {
		return Status{}, ErrConsumed
	}
	if o.dev == nil {
		return Status{}, o.err
	}
	o.dev.release()
	return o.collect()
}

// consume takes a finished op for the caller, unless another call has.
func (r Request) consume() bool {
	return atomic.CompareAndSwapUint32(&r.op.state, r.use|finished, r.use+2)
}

// A Handle is a [Request], or a type defined from it.
type Handle interface {
	~struct {
		op  *op
		use uint32
	}
}

// WaitAll waits for all requests, even after an error, and joins their errors.
func WaitAll[H Handle](requests []H) error {
	var (
		errs  []error
		spent opChain
		home  *opList
	)
	for _, h := range requests {
		r := Request(h)
		if r.op == nil {
			continue
		}
		if r.op.pending(r.use) {
			r.await(nil)
		}
		if !r.consume() {
			errs = append(errs, ErrConsumed)
			continue
		}
		if r.op.rare && r.op.err != nil {
			errs = append(errs, r.op.err)
		}
		if r.op.home != home {
			spent.recycle()
			if home, spent = r.op.home, (opChain{}); home != nil {
				r.op.dev.release()
			}
		}
		spent = spent.add(r.op)
	}
	spent.recycle()
	return errors.Join(errs...)
}

// finish is Wait for the request of a blocking call. No other handle to its op
// exists, and nobody else watches its context.
func (r Request) finish() (Status, error) {
	r.join()
	return r.op.collect()
}

// join is finish without the recycling.
func (r Request) join() {
	r.await(r.op.ch)
	spin.StoreRelease(&r.op.state, r.use+2)
}

// collect recycles a consumed op and returns its outcome.
func (o *op) collect() (s Status, err error) {
	if s = o.status(); o.rare && o.err != nil {
		s.Count, err = 0, o.err
	}
	opChain{}.add(o).recycle()
	return s, err
}

// Test makes progress without blocking. If the operation has completed, it
// reports true and consumes the request as Wait does.
func (r Request) Test() (bool, Status, error) {
	if r.pending() {
		r.op.dev.glance()
	}
	if r.pending() {
		return false, Status{}, nil
	}
	s, err := r.Wait()
	return true, s, err
}

var closedChannel = make(chan struct{})

func init() { close(closedChannel) }

// Done returns a channel that is closed once Wait will not block.
func (r Request) Done() <-chan struct{} {
	d := r.lock()
	if d == nil {
		return closedChannel
	}
	defer d.lock.Unlock()
	w := r.op.watched()
	if w.done == nil {
		w.done = make(chan struct{})
	}
	d.handOver()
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
	if o := r.op; o.kind == kindSend {
		l := o.link
		l.recall(o, why)
		l.loopBack()
	} else if o.transfer == nil && d.engine.table.Remove(&o.entry) {
		o.fail(why)
	}
}

// obey makes a request that no call is waiting for follow its channel's context.
func (r Request) obey(ch *Channel) {
	if d := r.lock(); d != nil {
		r.op.watched().unhook = context.AfterFunc(ch.ctx, func() { r.cancel(ch.expired()) })
		d.lock.Unlock()
	}
}
