package progress

// A Promise is the other end of a request that is not the engine's own.
type Promise struct{ request Request }

// Promise returns a request of the channel that stays pending until the promise
// is resolved. Waiting for it makes progress. Unless cancel is nil, the first
// [Request.Cancel] or the end of the channel's context calls it, on a goroutine of
// its own. Even if the job fails, the request is the caller's to resolve.
func (c *Channel) Promise(cancel func()) (Request, Promise) {
	r := c.foreign(soleOp(c.dev), cancel)
	if cancel != nil && c.expiry != nil {
		r.obey(c)
	}
	return r, Promise{r}
}

// foreign makes the new op o one that a [Promise] completes.
func (c *Channel) foreign(o *op, cancel func()) Request {
	o.rare, o.cancel = true, cancel
	return Request{o, c.prepare(o, kindPromise, nil, Bytes, 0, 0)}
}

// soleOp returns an op that is used once.
func soleOp(d *device) *op {
	o := makeOp(d, &opList{room: 1})
	o.typ, o.rare = Bytes, true
	return o
}

// Resolve completes the request. Only the first call counts.
func (p Promise) Resolve(s Status, err error) {
	if d := p.request.lock(); d != nil {
		o := p.request.op
		o.entry.Key.Source, o.entry.Key.Tag, o.size, o.err = int32(s.Source), int64(s.Tag), s.Count, err
		o.cancel = nil
		o.complete()
		d.lock.Unlock()
	}
}

// Failed returns a request that has completed with err.
func Failed(err error) Request {
	o := soleOp(nil)
	o.state, o.err = finished, err
	return Request{op: o}
}
