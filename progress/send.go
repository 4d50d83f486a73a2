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

	// unhurried is added when the caller is not about to wait.
	unhurried SendMode = 1 << 7
)

// Send sends buf, which holds elements of type t, and waits for completion.
func (c *Channel) Send(buf []byte, t *Type, dest, tag int, mode SendMode) error {
	o, use, err := c.send(buf, t, dest, tag, mode)
	if o != nil {
		_, err = o.finish(use)
	}
	return err
}

// Isend starts a send. The engine borrows buf until the request completes.
func (c *Channel) Isend(buf []byte, t *Type, dest, tag int, mode SendMode) Request {
	o, use, err := c.send(buf, t, dest, tag, mode|unhurried)
	switch {
	case err != nil:
		return Failed(err)
	case o == nil:
		o, use = c.newOp(kindSend, nil, t, c.group.Rank, tag)
		o.size = len(buf)
		o.markFinished()
	case c.expiry != nil:
		Request{o, use}.obey(c)
	}
	return Request{o, use}
}

// send returns no op if it is finished at once.
func (c *Channel) send(buf []byte, t *Type, dest, tag int, mode SendMode) (*op, uint32, error) {
	if uint(dest) >= uint(len(c.group.Members)) || tag < 0 {
		return nil, 0, c.refuseSend(c.badAddress(dest, tag, false), len(buf), dest, tag)
	}
	d := c.dev
	d.lock.Lock()
	// Trouble is flagged before it sweeps a device, so under the lock a send
	// either sees it or is swept.
	if c.hindered() {
		why := c.obstacle(tag)
		if why == nil {
			why = c.departed(dest)
		}
		if why != nil {
			d.lock.Unlock()
			return nil, 0, c.refuseSend(why, len(buf), dest, tag)
		}
	}
	l := d.linkTo(c.engine.peers[c.group.Members[dest]].endpoint(c.lane))
	h := envelope(verbEager, c.scope, tag, c.group.Rank, t.Signature)
	cost := eagerCost(len(buf))
	eager := len(buf) < d.eagerBelow && mode&Synchronous == 0 && (cost <= l.credit || l.starve())
	if eager {
		l.credit -= cost
		if l.trySend(h, buf, mode&unhurried != 0) {
			l.sent++
			d.lock.Unlock()
			return nil, 0, nil
		}
	}

	o, use := c.newOp(kindSend, buf, t, c.group.Rank, tag)
	o.rare, o.size, o.dest = true, len(buf), int32(dest)
	if eager {
		l.queueSend(o, h, buf)
	} else {
		l.offer(o, envelope(verbOffer, c.scope, tag, c.group.Rank, t.Signature))
	}
	l.loopBack()
	d.lock.Unlock()
	return o, use, nil
}

// refuseSend returns the error of a send that did not start, if there is one.
func (c *Channel) refuseSend(why *cause, size, dest, tag int) error {
	if why == nil {
		return nil
	}
	return why.in(c.engine.rank, describeSend(size, dest, tag))
}

// queueSend puts the envelope of the send o in the backlog.
func (l *link) queueSend(o *op, h transport.Header, payload []byte) {
	p := l.dev.parcels.get()
	p.header, p.payload, p.send = h, payload, o
	o.parcel, o.link = p, l
	l.enqueue(&l.messages, p)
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
	} else {
		l.credit += eagerCost(len(o.buf))
	}
	o.fail(why)
}

// sends returns the link's pending sends that no receive is known to have claimed.
func (l *link) sends() (ops []*op) {
	for p := l.messages.head; p != nil; p = p.next {
		if p.send != nil && p.send.transfer == nil {
			ops = append(ops, p.send)
		}
	}
	if l.outbound == 0 {
		return ops
	}
	for _, t := range l.dev.transfers.all {
		if t.link == l && !t.claimed {
			ops = append(ops, t.op)
		}
	}
	return ops
}

// Sendrecv sends src and receives into dst at the same time. It returns once
// both have completed.
func (c *Channel) Sendrecv(dst []byte, source, recvTag int, src []byte, dest, sendTag int, t *Type) (Status, error) {
	if why := c.badAddress(dest, sendTag, false); why != nil {
		return Status{}, c.refuseSend(why, len(src), dest, sendTag)
	}
	if why := c.badAddress(source, recvTag, true); why != nil {
		return Status{}, why.in(c.engine.rank, describeReceive(kindReceive, source, recvTag))
	}
	s, sendUse, sendErr := c.send(src, t, dest, sendTag, Standard)
	if sendErr != nil {
		return Status{}, sendErr
	}
	r, use := c.receive(kindReceive, dst, t, source, recvTag)
	if s != nil {
		if _, sendErr = s.finish(sendUse); sendErr != nil {
			Request{r, use}.Cancel()
		}
	}
	status, err := r.finish(use)
	if sendErr != nil {
		return status, sendErr
	}
	return status, err
}
