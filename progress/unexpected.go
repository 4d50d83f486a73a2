package progress

import (
	"cmp"
	"sync"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

const (
	// maxEager is the largest payload of an eager message.
	maxEager = 256 << 10
	// packetPayload is that of the packets which back ends get.
	packetPayload = 64 << 10
)

// spills recycles buffers for unexpected payloads, by the logarithm of their
// size. They are not packets, so a flood cannot starve a back end.
var spills [19]sync.Pool

// keep turns an arrival into a message that outlives the poll, and finds it a
// receive or a place in the table. The receive r, unless nil, matched already.
func (l *link) keep(h transport.Header, payload []byte, r *op) {
	d := l.dev
	m := d.newMessage()
	m.entry.Key, m.link, m.signature = keyOf(h), l, signatureOf(h)
	m.kind, m.size, m.buf, m.recalled = kindEager, len(payload), m.small[:], false
	if len(payload) > len(m.small) {
		class := sizeClass(len(payload))
		if m.spill, _ = spills[class].Get().(*[]byte); m.spill == nil {
			m.spill = new(make([]byte, 1<<class))
		}
		m.buf = *m.spill
	}
	m.buf = m.buf[:len(payload)]
	quick.Copy(m.buf, payload)
	if verbOf(h) == verbOffer {
		_, size, _ := m.small.fields()
		m.kind, m.size = kindOffer, int(size)
	}
	l.waiting++
	d.kept++
	if x := &d.expectation; x.state == expectant && x.key.Fits(m.entry.Key) {
		// A later message must not overtake m.
		if x.state = unexpectant; r == nil && l.gap(m.entry.Key) == nil {
			x.caught = m
			return
		}
	}
	d.place(m, r)
}

// place offers the message m to r, unless that is nil, and then to the table.
func (d *device) place(m, r *op) {
	if r == nil {
		if r = d.file(m); r == nil {
			return
		}
	}
	if why := cmp.Or(r.ch.expired(), m.link.gap(m.entry.Key)); why != nil {
		r.fail(why)
		d.place(m, nil)
		return
	}
	if r.kind != kindProbe {
		d.meet(r, m)
		return
	}
	// Whoever the probe wakes must find the message in the table.
	r.describe(m)
	d.place(m, nil)
	r.complete()
}

// file puts m in the table, unless a receive was posted for it meanwhile, which
// it returns, or nobody can ever ask for it.
func (d *device) file(m *op) *op {
	e, key := d.engine, m.entry.Key
	if e.trouble.Load()&troubleBit(key.Scope) != 0 && d.discard(m) {
		return nil
	}
	if m.recalled {
		m.link.returnOffer(m)
		return nil
	}
	if m.kind == kindOffer {
		id, _, _ := m.small.fields()
		if m.link.offers == nil {
			m.link.offers = map[uint64]*op{}
		}
		m.link.offers[id] = m
	}
	d.arrivals++
	l := m.link
	r := m.table().Arrive(&m.entry, d.arrivals)
	if l.surprised = r == nil; l.surprised {
		d.unexpected++
		return nil
	}
	return r.Value
}

// doomed reports whether no receive can ever take the message m. An offer that
// was revoked is left for its sender to withdraw.
func (d *device) doomed(m *op) bool {
	e, key := d.engine, m.entry.Key
	return d.closing || d.stopped != nil ||
		m.kind == kindEager && e.trouble.Load()&troubleBit(key.Scope) != 0 && e.revocation(key.Scope, key.Tag) != nil
}

// discard drops m, which is not in the table, if it is doomed.
func (d *device) discard(m *op) bool {
	if !d.doomed(m) {
		return false
	}
	m.link.dropped |= troubleBit(m.entry.Key.Scope)
	m.link.consume(m, 0) // Its sender will report it.
	return true
}

// gap returns the revocation that may have dropped a message before the one with this
// key, or nil. A receive that has yet to be swept must not take the later one instead.
func (l *link) gap(key matching.Key) *cause {
	if l.dropped&troubleBit(key.Scope) == 0 {
		return nil
	}
	return l.dev.engine.revocation(key.Scope, key.Tag)
}

// consume forgets the message m, frees its credit, and counts it as received
// that many times.
func (l *link) consume(m *op, received int) {
	if m.kind == kindEager && l.repay(m.entry.Key.Scope, received, eagerCost(m.size)) {
		l.settle()
	}
	l.forget(m)
}

// forget recycles the message m, which has left the table.
func (l *link) forget(m *op) {
	if m.kind == kindOffer {
		id, _, _ := m.small.fields()
		delete(l.offers, id)
	}
	if m.spill != nil {
		spills[sizeClass(len(*m.spill))].Put(m.spill)
		m.spill = nil
	}
	l.dev.messages.put(m)
	l.dev.messages.trim()
	l.dev.kept--
	if l.waiting--; l.owesAnswer {
		l.answerBye()
	}
}
