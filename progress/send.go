package progress

import (
	"github.com/gompi/gompi/transport"
)

// A SendMode says when a send may complete.
type SendMode uint8

const (
	// Standard sends complete once their buffer is free.
	Standard SendMode = iota
	// Synchronous sends also wait until a receive has claimed them.
	Synchronous
)

// Send sends buf, which holds elements of type t, and waits for completion.
func (c *Channel) Send(buf []byte, t *Type, dest, tag int, mode SendMode) error {
	if mode == Standard && c.sendNow(buf, markOf(verbEager, t.Signature), dest, tag, false) {
		return nil
	}
	_, err := c.start(buf, t, dest, tag, mode).finish()
	return err
}

// Isend starts a send. The engine borrows buf until the request completes.
func (c *Channel) Isend(buf []byte, t *Type, dest, tag int, mode SendMode) Request {
	d := c.dev
	if c.routed {
		d = c.sender(dest, tag)
	}
	o := d.newOp()
	r := Request{o, c.prepare(o, kindSend, buf, t, c.group.Rank, tag)}
	o.size = len(buf)
	if mode == Standard && c.sendNow(buf, markOf(verbEager, t.Signature), dest, tag, true) {
		r.op.markFinished()
		return r
	}
	if c.send(o, dest, mode); c.expiry != nil {
		r.obey(c)
	}
	d.help(len(buf))
	return r
}

// help lets a caller that posts large messages, and does not wait, move about as
// much of its earlier ones. They are still in its cache, and their receiver idle.
func (d *device) help(size int) {
	const most = 16
	for range min(2*size/flushBytes, most) {
		if d.poll(false) != pollBulk {
			return
		}
	}
}

// sendNow reports whether an eager or an active message has left whole and at once.
// If not, nothing has happened.
func (c *Channel) sendNow(buf []byte, m mark, dest, tag int, more bool) bool {
	d := c.dev
	if uint(dest) >= uint(len(c.group.Members)) || tag < 0 || len(buf) >= d.eagerBelow {
		return false
	}
	endpoint, scope, cost := 0, c.scope, eagerCost(len(buf))
	switch {
	case c.asserted != 0:
		d, endpoint, scope = c.route(dest, tag)
	case c.group.placement == nil:
		endpoint = c.laneEndpoint(dest, c.lane)
	default:
		p := &c.group.places[dest]
		if endpoint, scope = int(p.endpoint), c.base+p.offset(); p.dev != nil {
			d = p.dev
		}
	}
	h := m.envelope(scope, tag, c.group.Rank)
	if !d.lock.Grab() {
		if endpoint != d.endpoint {
			return false
		}
		d.lock.Lock() // The slow way round a loop is dearer than this wait.
	}
	l := d.links.Get(endpoint)
	sent := l != nil && len(buf) < l.eagerBelow && cost <= l.credit && (!c.hindered() || c.stranded(dest, tag) == nil) &&
		(verb(m) == verbEager || !l.loop && l.route(scope).knows(int(m>>32))) &&
		(l.direct && d.accepted(l.port.Send(endpoint, h, buf, more)) || l.clearLoop())
	if sent {
		l.credit -= cost
		if l.sent += reported(scope); l.loop {
			if l.deliver(h, buf); !l.idle() {
				l.loopBack()
			}
		}
	}
	d.lock.Unlock()
	return sent
}

// start starts a send for a blocking call.
func (c *Channel) start(buf []byte, t *Type, dest, tag int, mode SendMode) Request {
	o := c.sender(dest, tag).newOp()
	r := Request{o, c.prepare(o, kindSend, buf, t, c.group.Rank, tag)}
	c.send(o, dest, mode)
	return r
}

// send starts the new send o, in all cases.
func (c *Channel) send(o *op, dest int, mode SendMode) {
	size, tag := len(o.buf), int(o.entry.Key.Tag)
	o.rare, o.size, o.dest = true, size, dest
	if why := c.badAddress(dest, tag, false); why != nil {
		o.fail(why)
		return
	}
	if dest == Nobody {
		o.size = 0
		o.complete()
		return
	}
	d := o.dev
	d.lock.Lock()
	defer d.lock.Unlock()
	// Trouble is flagged before it sweeps a device, so under the lock a send
	// either sees it or is swept.
	if why := c.stranded(dest, tag); why != nil {
		o.fail(why)
		return
	}
	_, endpoint, scope := c.route(dest, tag)
	o.entry.Key.Scope = scope
	d.linkTo(endpoint).send(o, mode)
}

// send chooses the protocol of the new send o, and starts it.
func (l *link) send(o *op, mode SendMode) {
	c, size, scope, tag := o.ch, o.size, o.entry.Key.Scope, int(o.entry.Key.Tag)
	if l.listed && !l.loop && !l.down { // A caller that only posts must keep its backlog moving.
		l.flushMessages()
	}
	if size < l.eagerBelow && mode == Standard && (l.unfunded || l.spend(eagerCost(size))) {
		l.dispatch(o, envelope(verbEager, scope, tag, c.group.Rank, o.typ.Signature), o.buf)
	} else {
		l.offer(o, envelope(verbOffer, scope, tag, c.group.Rank, o.typ.Signature))
	}
	l.loopBack()
}

// dispatch sends the envelope of the send o, now or from the backlog.
func (l *link) dispatch(o *op, h transport.Header, payload []byte) {
	if l.trySend(h, payload) {
		l.dispatched(o)
		return
	}
	p := l.dev.parcels.get()
	p.header, p.payload, p.send = h, payload, o
	o.parcel, o.link = p, l
	if l.enqueue(&l.messages, p); !l.loop {
		l.dev.delayed++
	}
}

// dispatched completes the send o if its envelope was all of it.
func (l *link) dispatched(o *op) {
	if o.transfer == nil {
		l.sent += reported(o.ch.scope)
		o.complete()
	}
}

// recall ends the pending send o at once if its envelope has not left, and
// otherwise asks the receiver to give it up.
func (l *link) recall(o *op, why *cause) {
	switch t := o.transfer; {
	case o.parcel != nil:
		l.abandon(o, why)
	case !t.claimed && t.withdrawing == nil:
		t.withdrawing = why
		l.post(control(verbWithdraw, t.id, 0), nil)
	}
}

// abandon fails a send that its receiver does not know, or will never claim.
func (l *link) abandon(o *op, why *cause) {
	if p := o.parcel; p != nil {
		l.messages.remove(p)
		l.dev.parcels.put(p)
	}
	if t := o.transfer; t != nil {
		l.endTransfer(t)
	} else if !l.unfunded {
		l.credit += eagerCost(len(o.buf))
	}
	o.fail(why)
}

// sends returns the pending sends that no receive is known to have claimed.
func (d *device) sends() (ops []*op) {
	for _, l := range d.used {
		for p := l.messages.head; p != nil; p = p.next {
			if p.send != nil && p.send.transfer == nil {
				ops = append(ops, p.send)
			}
		}
	}
	for _, t := range d.transfers.all {
		if t.link != nil && !t.claimed {
			ops = append(ops, t.op)
		}
	}
	return ops
}

// hasSends reports whether a user's send waits in the link's backlog.
func (l *link) hasSends() bool {
	p := l.messages.head
	for p != nil && p.send == nil {
		p = p.next
	}
	return p != nil
}

// Sendrecv sends src and receives into dst at the same time. It returns once
// both have completed.
func (c *Channel) Sendrecv(dst []byte, source, recvTag int, src []byte, dest, sendTag int, t *Type) (Status, error) {
	if why := c.badAddress(source, recvTag, true); why != nil {
		return Status{}, why.in(c.engine.rank, describeReceive(kindReceive, source, recvTag))
	}
	if c.sendNow(src, markOf(verbEager, t.Signature), dest, sendTag, false) {
		return c.Recv(dst, t, source, recvTag)
	}
	s := c.start(src, t, dest, sendTag, Standard)
	if !s.Pending() { // If it has failed, no message must be taken.
		if _, err := s.finish(); err != nil {
			return Status{}, err
		}
		return c.Recv(dst, t, source, recvTag)
	}
	r := c.receive(kindReceive, dst, t, source, recvTag)
	if _, err := s.finish(); err != nil {
		r.Cancel()
		status, _ := r.finish()
		return status, err
	}
	return r.finish()
}
