package progress

import "context"

// A Promise is the other end of a request that is not the engine's own.
type Promise struct{ request Request }

// Promise returns a request of the channel that stays pending until the promise
// is resolved. Waiting for it makes progress. Unless cancel is nil, the first
// [Request.Cancel] or the end of the channel's context calls it, on a goroutine of
// its own. Even if the job fails, the request is the caller's to resolve.
func (c *Channel) Promise(cancel func()) (Request, Promise) {
	r := c.foreign(cancel, false)
	if cancel != nil && c.expiry != nil {
		r.obey(c)
	}
	return r, Promise{r}
}

// Go returns a request for the result of f, which it runs on a new goroutine.
// Waiting for it leaves progress to f. Cancel is as for [Channel.Promise], but f
// has to watch the context itself.
func (c *Channel) Go(f func() (Status, error), cancel func()) Request {
	r, e := c.foreign(cancel, true), c.engine
	e.queued.Add(1)
	go func() {
		e.queued.Add(-1)
		growStack(0)
		// This one counts only if f has not returned, and so has failed the job.
		defer func() { Promise{r}.Resolve(Status{}, context.Cause(e.ctx)) }()
		e.Guard(func() { Promise{r}.Resolve(f()) })
	}()
	return r
}

// growStack gives a new goroutine the stack of a typical task in one move, while there
// are no frames to adjust. Growing on demand takes longer than a short collective.
//
//go:noinline
func growStack(i int) byte {
	var frame [5 << 10]byte
	return frame[i]
}

func (c *Channel) foreign(cancel func(), task bool) Request {
	o := soleOp()
	o.dev, o.task, o.cancel = c.dev, task, cancel
	return Request{o, c.prepare(o, kindPromise, nil, Bytes, 0, 0)}
}

// soleOp returns an op that is used once.
func soleOp() *op {
	both := new(struct {
		op   op
		home opList
	})
	o := &both.op
	both.home.room = 1
	o.home, o.typ, o.rare = &both.home, Bytes, true
	return o
}

// Resolve completes the request. Only the first call counts.
func (p Promise) Resolve(s Status, err error) {
	if d := p.request.lock(); d != nil {
		o := p.request.op
		o.entry.Key.Source, o.entry.Key.Tag, o.size, o.err = int32(s.Source), int64(s.Tag), s.Count, err
		o.complete()
		d.lock.Unlock()
	}
}

// Failed returns a request that has completed with err.
func Failed(err error) Request {
	o := soleOp()
	o.state, o.err = finished, err
	return Request{op: o}
}
