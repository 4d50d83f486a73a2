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
	r := c.receive(kindClaim, nil, t, source, tag)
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
	key, d := m.op.entry.Key, m.op.dev
	r := d.newOp()
	use := m.ch.prepare(r, kindReceive, buf, m.typ, int(key.Source), int(key.Tag))
	d.lock.Lock()
	d.meet(r, m.op)
	d.lock.Unlock()
	return Request{r, use}.finish()
}
