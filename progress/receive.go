package progress

import (
	"fmt"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// Recv receives one message into buf, which holds elements of type t.
func (c *Channel) Recv(buf []byte, t *Type, source, tag int) (Status, error) {
	if !c.isNeighbour(source) {
		if s, m, ok := c.expect(buf, t, source, tag); ok {
			return s, nil
		} else if m != nil {
			return Message{m, m.use(), c, t}.Recv(buf)
		}
	} else if x, doze := c.sit(buf, t, source, tag); x != nil {
		// Here, because each frame that a parked goroutine returns from is a
		// mispredicted branch.
		if doze {
			x.berth.Park(&x.dev.lock)
		}
		if size, ok := x.leave(); ok {
			return statusOf(c.key(source, tag), t, size), nil
		}
	}
	return c.receive(kindReceive, buf, t, source, tag).finish()
}

// Irecv starts a receive. The engine borrows buf until the request completes.
func (c *Channel) Irecv(buf []byte, t *Type, source, tag int) Request {
	o := c.receiver(source, tag).newOp()
	r := Request{o, c.prepare(o, kindReceive, buf, t, source, tag)}
	if c.unusual(source, tag) {
		if c.post(r, source, tag); c.expiry != nil {
			r.obey(c)
		}
	} else if m := c.table.Post(c.key(source, tag), &o.entry); m != nil || c.hindered() {
		c.posted(r, m, source, tag)
	}
	return r
}

// unusual reports whether a receive needs more than the table.
func (c *Channel) unusual(source, tag int) bool {
	return uint(source) >= uint(len(c.group.Members)) || tag < 0 || c.hindered()
}

// receive posts a receive, a probe or a claim for a blocking call.
func (c *Channel) receive(k kind, buf []byte, t *Type, source, tag int) Request {
	o := c.receiver(source, tag).newOp()
	r := Request{o, c.prepare(o, k, buf, t, source, tag)}
	c.post(r, source, tag)
	return r
}

// post posts a new receive, probe or claim, in all cases.
func (c *Channel) post(r Request, source, tag int) {
	o, table := r.op, c.table
	o.rare = o.kind != kindReceive || c.expiry != nil || o.packet != nil
	switch {
	case c.unusual(source, tag) && !c.admit(o, source, tag):
	case o.kind != kindProbe:
		c.posted(r, table.Post(o.entry.Key, &o.entry), source, tag)
	case table.Peek(o.entry.Key, &o.entry, func(m *matching.Entry[*op]) { o.describe(m.Value) }):
		o.complete()
	default:
		c.posted(r, nil, source, tag)
	}
}

// posted follows up on a post that found the message m, or none. A receive takes
// the device's lock only if its message has arrived already.
func (c *Channel) posted(r Request, m *matching.Entry[*op], source, tag int) {
	if m != nil {
		d := r.op.dev
		d.lock.Lock()
		if l := m.Value.link; l.gap(m.Key) == nil {
			d.meet(r.op, m.Value)
		} else {
			d.place(m.Value, r.op)
			l.loopBack()
		}
		d.lock.Unlock()
		return
	}
	// Trouble is flagged before it sweeps the table, so r is either swept or
	// sees it now.
	if c.hindered() {
		if why := c.stranded(source, tag); why != nil {
			r.cancel(why)
		}
	}
}

// admit reports whether the new receive o may be posted. If not, it completes o.
func (c *Channel) admit(o *op, source, tag int) bool {
	why := c.badAddress(source, tag, true)
	if why == nil && source == Nobody {
		o.size, o.entry.Key.Tag = 0, Any
		o.complete()
		return false
	}
	if why == nil {
		why = c.obstacle(tag)
	}
	if why != nil {
		o.rare, o.err = true, why.in(c.engine.rank, describeReceive(o.kind, source, tag))
		o.complete()
	}
	return why == nil
}

// stranded returns why a send, or a receive that has found no message, will
// never complete, or nil.
func (c *Channel) stranded(peer, tag int) *cause {
	if why := c.obstacle(tag); why != nil || peer == Any {
		return why
	}
	return c.departed(peer)
}

// bulkPayload is the size from which [quick.Bulk] reads a back end's buffer faster.
const bulkPayload = 16 << 10

// Received implements [transport.Handler].
func (d *device) Received(endpoint int, h transport.Header, payload []byte) {
	l := d.links.Get(endpoint)
	if l == nil {
		l = d.newLink(endpoint)
	}
	if verbOf(h) != verbEager && !isOffer(h, payload) || int64(h.B) < 0 || len(payload) > maxEager {
		if !l.control(h, payload) {
			l.violation(fmt.Sprintf("a malformed message %+v of %d bytes", h, len(payload)))
		}
		return
	}
	key, x := keyOf(h), &d.expectation
	expected := x.state == expectant && x.key.Fits(key)
	var entry *matching.Entry[*op]
	if expected && x.key != key || !expected && (!l.surprised || len(payload) > len(body{})) {
		entry = d.tableOf(key.Scope).TakeReceive(key)
	}
	var r *op
	buf := x.buf
	if entry == nil {
		if !expected || x.typ == nil || !plain(h, payload, x.typ, buf) {
			l.keep(h, payload, nil)
			return
		}
		x.state, x.key, x.size = met, key, len(payload)
	} else {
		if r = entry.Value; r.kind == kindAllocate && verbOf(h) == verbEager {
			r.allocate(len(payload))
		}
		if !plain(h, payload, r.typ, r.buf) || r.rare && (r.kind != kindReceive || r.ch.expired() != nil) ||
			l.dropped != 0 && l.gap(key) != nil {
			l.keep(h, payload, r)
			return
		}
		buf, r.entry.Key, r.size = r.buf, key, len(payload)
	}
	if len(payload) < bulkPayload {
		quick.Copy(buf, payload)
	} else {
		quick.Bulk(buf, payload)
	}
	if r != nil {
		r.complete()
	}
	if l.repay(h.A, 1, eagerCost(len(payload))) {
		l.settle()
	}
}

// ReceivedBurst implements [transport.BurstHandler].
func (d *device) ReceivedBurst(endpoint int, burst []transport.Message) {
	for len(burst) > 0 {
		n := 0
		if verbOf(burst[0].Header) == verbActive {
			n = d.linkTo(endpoint).activate(burst)
		} else if len(burst) > 1 && burst[0].Header == burst[1].Header {
			n = d.linkTo(endpoint).deliverRun(burst)
		}
		if n == 0 {
			d.Received(endpoint, burst[0].Header, burst[0].Payload)
		}
		burst = burst[max(n, 1):]
	}
}

// deliverRun delivers the leading messages that share an envelope, as far as
// undisturbed receives wait for them, and returns how many.
func (l *link) deliverRun(burst []transport.Message) (n int) {
	h := burst[0].Header
	if l.dropped != 0 && l.gap(keyOf(h)) != nil {
		return 0
	}
	run, ok := l.dev.tableOf(h.A).Run(keyOf(h))
	if !ok {
		return 0
	}
	cost, notifying := 0, l.dev.notifying[:0]
	for e := run.First(); e != nil && n < len(burst) && burst[n].Header == h; n++ {
		r, payload := e.Value, burst[n].Payload
		if r.rare && !r.onlyNotifies() || !plain(h, payload, r.typ, r.buf) {
			break
		}
		buf, size := r.buf, len(payload)
		e, r.size, cost = run.Take(e), size, cost+eagerCost(size)
		if quick.Copy(buf, payload); r.rare {
			notifying = append(notifying, r)
		} else {
			r.markFinished()
		}
	}
	if run.Close(); len(notifying) > 0 {
		l.dev.reportAll(notifying)
		l.dev.notifying = notifying
	}
	if l.repay(h.A, n, cost) {
		l.settle()
	}
	return n
}

// plain reports whether an arrival can go straight to a receive's buffer.
func plain(h transport.Header, payload []byte, t *Type, buf []byte) bool {
	return verbOf(h) == verbEager && len(payload) <= len(buf) &&
		(signatureOf(h) == t.Signature || t.Signature == 0 || len(payload) == 0)
}

// allocate gives the receive r a buffer for its message.
func (r *op) allocate(size int) {
	r.kind = kindReceive
	r.buf, r.packet = r.dev.allocate(r.ch.pool, size)
}

// fits reports whether r can take its message, and otherwise sets r's error.
func (r *op) fits(signature uint32) bool {
	err := r.typ.refuses(signature, r.size)
	if err == nil && r.kind == kindReceive && r.size > len(r.buf) {
		s := r.status()
		err = &TruncateError{Source: s.Source, Tag: s.Tag, Count: s.Count, Capacity: r.typ.count(len(r.buf))}
	}
	if err != nil {
		r.setError(localCause(err))
	}
	return err == nil
}

// describe gives r the envelope of the message m, and reports whether it fits.
func (r *op) describe(m *op) bool {
	r.entry.Key, r.size = m.entry.Key, m.size
	return m.signature == r.typ.Signature && m.size <= len(r.buf) || r.fits(m.signature)
}

// meet lets the receive or claim r take the message m. Both have left the table.
func (d *device) meet(r, m *op) {
	l := m.link
	if r.kind == kindAllocate && d.stopped == nil {
		r.allocate(m.size)
	}
	switch {
	case d.stopped != nil:
		r.fail(d.stopped)
		return
	case d.closing: // The bye may have left.
		r.fail(localCause(ErrClosed))
		l.forget(m)
		return
	case !r.describe(m):
		if m.kind == kindOffer {
			id, _, _ := m.small.fields()
			l.post(control(verbMoved, id, uint64(m.size)), nil)
		}
		r.complete()
	case r.kind == kindClaim:
		r.claimed = m
		r.complete()
		return
	case m.kind == kindEager:
		quick.Copy(r.buf, m.buf)
		r.complete()
	default:
		r.rouse()
		l.accept(r, &m.small)
	}
	l.consume(m, 1)
	l.loopBack()
}
