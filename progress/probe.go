package progress

import (
	"sync/atomic"

	"github.com/gompi/gompi/matching"
)

// Probe waits for a message that a receive with these arguments would take, and
// describes it without taking it.
func (c *Channel) Probe(t *Type, source, tag int) (Status, error) {
	return c.receive(kindProbe, nil, t, source, tag).finish()
}

// Iprobe is Probe without the wait. It reports whether there is a message.
func (c *Channel) Iprobe(t *Type, source, tag int) (bool, Status, error) {
	o := c.receiver(source, tag).newOp()
	use := c.prepare(o, kindProbe, nil, t, source, tag)
	found := source == Nobody
	if c.admit(o, source, tag) {
		o.dev.glance()
		// A rank that has closed has sent its last message, so ask that first.
		why := c.stranded(source, tag)
		found = c.table.Peek(o.entry.Key, nil, func(m *matching.Entry[*op]) { o.describe(m.Value) })
		if !found && why != nil {
			o.setError(why)
		}
		o.complete()
	}
	status, err := Request{o, use}.finish()
	if !found {
		status = Status{}
	}
	return found, status, err
}

// A Message has been taken out of matching, and waits for its holder's Recv.
// Until then its send may stay incomplete. The zero Message is empty, and comes
// from [Nobody].
type Message struct {
	op  *op
	use uint32
	ch  *Channel
	typ *Type
}

// Mprobe is Probe, but takes the message, so that no other receive can.
func (c *Channel) Mprobe(t *Type, source, tag int) (Message, Status, error) {
	var found *op
	if !c.isNeighbour(source) {
		_, found, _ = c.expect(nil, nil, source, tag)
	}
	var r Request
	switch {
	case found == nil:
		r = c.receive(kindClaim, nil, t, source, tag)
	case found.signature == t.Signature && found.size%t.Size == 0:
		return Message{found, found.use(), c, t}, statusOf(found.entry.Key, t, found.size), nil
	default:
		found.dev.lock.Lock()
		r = c.take(kindClaim, found, nil, t)
		r.op.dev.lock.Unlock()
	}
	r.await(c)
	o := r.op
	var m Message
	if o.claimed != nil {
		m = Message{o.claimed, o.claimed.use(), c, t}
	}
	status, err := r.collect()
	return m, status, err
}

// Recv receives the message into buf, which holds elements of the type given to
// Mprobe, and consumes it. It cannot be cancelled.
func (m Message) Recv(buf []byte) (Status, error) {
	if m.op == nil {
		return Status{Source: Nobody, Tag: Any}, nil
	}
	if !atomic.CompareAndSwapUint32(&m.op.state, m.use, m.use|finished) {
		return Status{}, ErrConsumed
	}
	d := m.op.dev
	d.lock.Lock()
	if s := (Status{}); d.unload(m.op, buf, m.typ, &s) {
		d.lock.Unlock()
		return s, nil
	}
	r := m.ch.take(kindReceive, m.op, buf, m.typ)
	d.lock.Unlock()
	return r.finish()
}

// take starts a receive or a claim of the message m, which is not in the table. It
// needs m's device.
func (c *Channel) take(k kind, m *op, buf []byte, t *Type) Request {
	o := m.dev.newOp()
	r := Request{o, c.prepare(o, k, buf, t, int(m.entry.Key.Source), int(m.entry.Key.Tag))}
	o.rare = k == kindClaim
	m.dev.meet(o, m)
	return r
}
