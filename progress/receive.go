package progress

import (
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// Recv receives one message into buf, which holds elements of type t.
func (c *Channel) Recv(buf []byte, t *Type, source, tag int) (Status, error) {
	o, use := c.receive(kindReceive, buf, t, source, tag)
	return o.finish(use)
}

// Irecv starts a receive. The engine borrows buf until the request completes.
func (c *Channel) Irecv(buf []byte, t *Type, source, tag int) Request {
	o, use := c.receive(kindReceive, buf, t, source, tag)
	if c.expiry != nil {
		Request{o, use}.obey(c)
	}
	return Request{o, use}
}

// receive posts a receive, a probe or a claim. It takes the device's lock only
// if the message has arrived already.
func (c *Channel) receive(k kind, buf []byte, t *Type, source, tag int) (*op, uint32) {
	o, use := c.newOp(k, buf, t, source, tag)
	unusual := uint(source) >= uint(len(c.group.Members)) || tag < 0 || c.hindered()
	if unusual && !c.admit(o, source, tag) {
		return o, use
	}
	if k == kindProbe {
		if c.engine.table.Peek(o.entry.Key, &o.entry, func(m *matching.Entry[*op]) { o.describe(m.Value) }) {
			o.complete()
			return o, use
		}
	} else if m := c.engine.table.Post(&o.entry); m != nil {
		c.dev.lock.Lock()
		c.dev.meet(o, m.Value)
		c.dev.lock.Unlock()
		return o, use
	}
	// Trouble is flagged before it sweeps the table, so o is either swept or
	// sees it now.
	if c.engine.trouble.Load()&c.troubleBit != 0 {
		if why := c.stranded(source, tag); why != nil {
			Request{o, use}.cancel(why)
		}
	}
	return o, use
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

// stranded returns why a receive that has found no message never will, or nil.
func (c *Channel) stranded(source, tag int) *cause {
	if why := c.obstacle(tag); why != nil || source == Any {
		return why
	}
	return c.departed(source)
}

// arrive matches an eager message or an offer.
func (l *link) arrive(h transport.Header, payload []byte) {
	d := l.dev
	key := matching.Key{Scope: h.A, Tag: int64(h.B), Source: sourceOf(h)}
	entry := d.engine.table.TakeReceive(key)
	if entry == nil {
		l.keep(key, h, payload, nil)
		return
	}
	r := entry.Value
	if r.kind != kindReceive || r.ch.expiry != nil && r.ch.ctx.Err() != nil || verbOf(h) != verbEager {
		l.keep(key, h, payload, r)
		return
	}
	r.entry.Key = key
	r.deliver(signatureOf(h), payload)
	l.taken++
	l.repay(len(payload))
}

// deliver completes the receive r, whose key is its message's, with a payload.
func (r *op) deliver(signature uint32, payload []byte) {
	if r.size = len(payload); signature == r.typ.Signature && len(payload) <= len(r.buf) || r.fits(signature) {
		copy(r.buf, payload)
	}
	r.complete()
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
	return r.fits(m.signature)
}

// meet lets the receive or claim r take the message m. Both have left the table.
func (d *device) meet(r, m *op) {
	l := m.link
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
		r.rare, r.claimed = true, m
		r.complete()
		return
	case m.kind == kindEager:
		copy(r.buf, m.buf)
		r.complete()
	default:
		l.accept(r, &m.small)
	}
	l.consume(m)
	l.loopBack()
}
