package progress

import (
	"cmp"
	"fmt"
	"sync"
)

// An order is a one-sided operation on its way: an active message that cannot
// simply be sent, or a put, a get or an atomic operation.
//
// Its target carries it out, as a service, and answers; that is how remote
// operations are emulated. Bytes that do not travel with it are parts, each the
// transfer of a rendezvous that the order offers. A ticket, which is a transfer of
// no bytes, waits for the answer. An order with a lease skips all that, and is one
// operation of the back end. The device's lock guards it.
type order struct {
	link *link
	ch   *Channel
	terms
	to      Target
	data    []byte
	result  *uint64
	options PostOptions

	// parts are those of the current attempt, and open counts them and the ticket
	// until they end.
	parts []*op
	open  int
	err   error
	// scope is the route's that counts it, if routed.
	scope  uint64
	routed bool
	// lease is set while the back end works on it.
	lease *lease
	// refused is set if the back end would not do it.
	refused bool
	wire    []byte
	word    [8]byte
}

// A whole is what an op is a part of.
type whole interface {
	partEnded(err error)
	fmt.Stringer
}

var orders = sync.Pool{New: func() any { return new(order) }}

func (c *Channel) newOrder(l *link, a action, to Target, data []byte, o *PostOptions) *order {
	ord := orders.Get().(*order)
	ord.link, ord.ch, ord.action, ord.to, ord.data, ord.options = l, c, a, to, data, *o
	ord.size = uint64(len(data))
	l.orders++
	return ord
}

func (ord *order) String() string {
	if ord.action == actMessage {
		return describeActive(ord.to)
	}
	return ord.describe(ord.to.Rank)
}

// newPart returns an op that reports to w.
func (l *link) newPart(w whole, k kind, buf []byte) *op {
	o := l.dev.newOp()
	o.kind, o.ch, o.typ, o.buf, o.size = k, nil, Bytes, buf, len(buf)
	o.rare, o.notifies, o.whole = true, true, w
	return o
}

// send sends the order to its target. If eager, data goes with it where it can.
func (ord *order) send(eager bool, parts [][]byte) {
	l := ord.link
	h := ord.ch.envelope(verbOrder, ord.to.Rank, ord.to.Tag, uint32(ord.to.Handler))
	if ord.notifies && !ord.routed {
		ord.scope, ord.routed = h.A, true
		l.changeRoute(h.A, func(r *route) { r.orders++ })
	}
	carries := ord.action == actMessage || ord.action == actPut
	// An order for a handler may have to wait there, so what it carries needs credit.
	ord.inline = carries && eager && termsSize+len(parts)*len(body{})+len(ord.data) <= min(l.limits.Send, maxEager) &&
		(!ord.notifies || l.spend(eagerCost(len(ord.data))))

	ticket := l.newPart(ord, kindSend, nil)
	ord.ticket, ord.open, ord.parts = l.newTransfer(ticket).id, 1, ord.parts[:0]
	ord.wire = ord.append(ord.wire[:0])
	if ord.action == actGet {
		ord.addPart(kindReceive, ord.data)
	} else if carries && !ord.inline {
		ord.addPart(kindSend, ord.data)
	}
	for _, part := range parts {
		ord.addPart(kindSend, part)
	}
	if ord.inline {
		ord.wire = append(ord.wire, ord.data...)
	}
	l.dispatch(ticket, h, ord.wire)
}

func (ord *order) addPart(k kind, buf []byte) {
	l := ord.link
	o := l.newPart(ord, k, buf)
	ord.wire, ord.parts = append(ord.wire, l.newOffer(o)...), append(ord.parts, o)
	ord.open++
}

// answer ends the order whose ticket has the given id.
func (l *link) answer(id, value uint64, v verdict) bool {
	t := l.findTransfer(id)
	if t == nil {
		return true // It ended when its target closed.
	}
	ticket := t.op
	ord, ok := ticket.whole.(*order)
	if !ok || ord.lease != nil || ord.ticket != id || ticket.parcel != nil {
		return false
	}
	if v == granted {
		if ord.result != nil {
			*ord.result = value
		}
		l.endTransfer(t)
		ticket.complete()
		return true
	}
	why := v.cause(l.rank, value)
	if why == nil || ord.open != len(ord.parts)+1 {
		return false
	}
	for _, o := range ord.parts {
		if o.transfer.claimed {
			return false
		}
	}
	for _, o := range ord.parts {
		l.abandon(o, why)
	}
	l.abandon(ticket, why)
	return true
}

func (ord *order) partEnded(err error) {
	if ord.err = cmp.Or(ord.err, err); ord.open > 1 {
		ord.open--
		return
	}
	if ord.lease != nil && ord.carried() {
		return
	}
	ev := Event{Status: Status{Source: ord.to.Rank, Tag: ord.to.Tag}, Err: ord.err, ID: ord.options.ID}
	l, to, packet := ord.link, ord.options.Completion, ord.options.Packet
	if ord.err == nil {
		ev.Count = int(ord.size)
	}
	if ord.action == actGet && ord.err == nil && to != nil {
		ev.Data, ev.Packet = ord.data, packet
	} else if packet != nil {
		packet.Release()
	}
	if l.orders--; ord.routed {
		l.changeRoute(ord.scope, func(r *route) { r.orders-- })
	}
	clear(ord.parts)
	*ord = order{parts: ord.parts[:0], wire: ord.wire}
	orders.Put(ord)
	l.dev.signal(to, &ev, debt{})
}
