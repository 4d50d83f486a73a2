package progress

import (
	"errors"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/transport"
)

// A transfer is one side of a rendezvous.
//
// The sender offers the message. The receiver that claims it divides it in two:
// it reads the first part itself, and asks the sender for the rest, which comes
// by a remote write or in fragments. Either part may be empty. Each side tells
// the other what it has moved by remote operation, and completes when no byte
// is left. A part whose remote operation is refused goes in fragments instead.
// A planner moves a long message in stages, each of which is divided in that way.
type transfer struct {
	// id is the slot's index and, above bit 32, the number of its use.
	id, peerID uint64
	// link is nil while the slot is free.
	link *link
	op   *op
	// left counts the bytes that have not moved, and mine those of them that
	// this side has queued or posted.
	left, mine int
	// later counts those that wait for a further stage.
	later int
	// offset and end bound this side's remote operation, on the peer's key. While
	// it has none, end is zero.
	offset, end int
	key         transport.Key
	// fragment is the size of the messages that carry bytes.
	fragment int
	offer    body

	region     transport.Region
	registered bool
	inbound    bool
	// claimed is set once this side knows that the message will move.
	claimed bool
	// deferred is set while the transfer waits for the link's planner, and
	// planned while that is timing it.
	deferred, planned bool
	// withdrawing is why the sender has asked to take its offer back.
	withdrawing *cause
	// order is set if the transfer is one remote operation of an order's, which the
	// peer knows nothing of.
	order *order
}

// A transferTable names a device's transfers to its peers. A stale or forged id
// finds nothing.
type transferTable struct {
	all, free []*transfer
	// moving counts the claimed ones.
	moving int
}

func (l *link) newTransfer(o *op) *transfer {
	table := &l.dev.transfers
	var t *transfer
	if n := len(table.free) - 1; n >= 0 {
		t, table.free = table.free[n], table.free[:n]
	} else {
		t = &transfer{id: uint64(len(table.all))}
		table.all = append(table.all, t)
	}
	t.link, t.op, t.left, t.inbound = l, o, o.size, o.kind != kindSend
	o.rare, o.link, o.transfer = true, l, t
	*l.counter(t)++
	return t
}

func (l *link) counter(t *transfer) *int {
	if t.inbound {
		return &l.inbound
	}
	return &l.outbound
}

func (table *transferTable) find(id uint64) *transfer {
	if index := uint64(uint32(id)); index < uint64(len(table.all)) {
		if t := table.all[index]; t.id == id && t.link != nil {
			return t
		}
	}
	return nil
}

func (l *link) findTransfer(id uint64) *transfer {
	if t := l.dev.transfers.find(id); t != nil && t.link == l {
		return t
	}
	return nil
}

// due returns how many bytes the peer can move now.
func (t *transfer) due() int { return t.left - t.mine - t.later }

func (t *transfer) claim() {
	if !t.claimed {
		t.claimed = true
		t.link.dev.transfers.moving++
	}
}

// register opens the message's buffer, and reports whether it could.
func (t *transfer) register(access transport.Access) bool {
	if !t.registered {
		region, err := t.link.port.Register(t.op.buf[:t.op.size], access)
		if err != nil {
			return false
		}
		t.region, t.registered = region, true
	}
	return true
}

// endTransfer revokes t's key and frees its slot. Its op is the caller's to end.
func (l *link) endTransfer(t *transfer) {
	d := l.dev
	if t.registered && d.stopped == nil {
		l.port.Deregister(t.region)
	}
	if t.claimed {
		d.transfers.moving--
	}
	*l.counter(t)--
	*t = transfer{id: t.id + 1<<32}
	d.transfers.free = append(d.transfers.free, t)
}

// offer starts the rendezvous of the send o.
func (l *link) offer(o *op, h transport.Header) { l.dispatch(o, h, l.newOffer(o)) }

// newOffer makes the transfer of a send, or of the receive in a get, and returns
// the body of its offer.
func (l *link) newOffer(o *op) []byte {
	t := l.newTransfer(o)
	if t.inbound && l.writable(o.size) {
		t.register(transport.Write)
	} else if !t.inbound && l.hasChoice(o.size) {
		t.register(transport.Read)
	}
	t.offer = makeBody(t.id, uint64(o.size), t.region.Key)
	if !t.inbound && o.size <= len(t.offer.cargo()) {
		copy(t.offer.cargo(), o.buf[:o.size])
	}
	return t.offer[:]
}

// accept starts moving an offered message into the receive r, which it fits.
func (l *link) accept(r *op, offer *body) {
	if r.size <= len(offer.cargo()) {
		l.takeCargo(r.buf[:r.size], offer)
		r.complete()
		return
	}
	id, _, key := offer.fields()
	t := l.newTransfer(r)
	t.peerID, t.key = id, key
	t.claim()
	switch {
	case l.hasChoice(r.size) && key != transport.Key{}:
		l.plan(t)
	case l.writable(r.size):
		l.start(t, byWriting)
	default:
		l.start(t, byFragments)
	}
}

// takeCargo fills buf with the payload that came with an offer.
func (l *link) takeCargo(buf []byte, offer *body) {
	id, _, _ := offer.fields()
	l.post(control(verbMoved, id, uint64(len(buf))), nil)
	copy(buf, offer.cargo())
}

// writable reports whether the peer can write a message of the size, and gains by it.
func (l *link) writable(size int) bool {
	return !l.loop && l.limits.Ops&transport.Write != 0 && size > l.limits.Eager
}

// start moves what is left of the inbound transfer t, but for later, by method m.
func (l *link) start(t *transfer, m method) {
	if m != byFragments && !t.register(transport.Write) {
		m = byFragments
	}
	from, end := t.op.size-t.left, t.op.size-t.later
	read, key := from+m.readShare(end-from), t.region.Key
	if m == byFragments {
		key = transport.Key{}
	}
	if read < end {
		l.request(t, read, end, key)
	}
	if read > from {
		l.carry(t, from, read, transport.Read)
	}
}

// request asks the sender for a range of t, by writing if there is a key.
func (l *link) request(t *transfer, offset, end int, key transport.Key) {
	b := makeBody(uint64(offset), uint64(end), key)
	l.post(control(verbAccept, t.peerID, t.id), &b)
}

// accepted answers the receiver's request.
func (l *link) accepted(id, peerID uint64, b *body) bool {
	t := l.findTransfer(id)
	offset, end, key := b.fields()
	if t == nil || t.inbound || t.op.parcel != nil ||
		offset >= end || end > uint64(t.op.size) || end-offset > uint64(t.due()) {
		return false
	}
	t.claim()
	t.peerID, t.fragment = peerID, l.fragmentSize(t.op.size)
	var op transport.Op
	if key != (transport.Key{}) && t.end == 0 && !l.loop && t.register(0) {
		t.key, op = key, transport.Write
	}
	l.carry(t, int(offset), int(end), op)
	return true
}

// carry queues a range of t, to move by the remote operation op or in fragments.
func (l *link) carry(t *transfer, offset, end int, op transport.Op) {
	p := l.dev.parcels.get()
	p.transfer, p.offset, p.end, p.op = t, offset, end, op
	t.mine += end - offset
	if op != 0 {
		t.offset, t.end = offset, end
		if l.bulk.head == nil && !l.down && l.postRemote(p) {
			l.dev.parcels.put(p)
			return
		}
	}
	l.enqueue(&l.bulk, p)
}

func (l *link) postRemote(p *parcel) bool {
	t := p.transfer
	remote := transport.Transfer{
		Op: p.op, Peer: l.endpoint, Local: t.op.buf[p.offset:p.end], Region: t.region,
		Remote: t.key, Offset: uint64(p.offset), Token: t.id,
	}
	if ord := t.order; ord != nil {
		remote.Offset, remote.Operand, remote.Compare = ord.offset, ord.operand, ord.compare
	}
	return l.dev.accepted(l.port.Post(remote))
}

// Finished implements [transport.Handler].
func (d *device) Finished(token uint64, err error) {
	t := d.transfers.find(token)
	l, offset, end := t.link, t.offset, t.end
	n := end - offset
	if err != nil && !errors.Is(err, transport.ErrRefused) {
		l.lose(err)
		return
	}
	switch t.mine, t.end = t.mine-n, 0; {
	case t.order != nil:
		t.order.refused = err != nil
		l.advance(t, n)
	case err == nil:
		l.post(control(verbMoved, t.peerID, uint64(n)), nil)
		l.advance(t, n)
	case t.inbound:
		l.request(t, offset, end, transport.Key{})
	default:
		l.carry(t, offset, end, 0)
	}
}

// data stores a fragment.
func (l *link) data(id, offset uint64, fragment []byte) bool {
	t := l.findTransfer(id)
	if t == nil || !t.inbound || len(fragment) > t.due() || offset > uint64(t.op.size-len(fragment)) || t.deferred {
		return false
	}
	t.claim()
	quick.Bulk(t.op.buf[offset:], fragment)
	l.advance(t, len(fragment))
	return true
}

// moved counts bytes that the peer has read, written or turned down.
func (l *link) moved(id, n uint64) bool {
	t := l.findTransfer(id)
	if t == nil || n > uint64(t.due()) || t.op.parcel != nil || t.deferred || t.order != nil {
		return false
	}
	t.claim()
	l.advance(t, int(n))
	return true
}

// advance counts n bytes as moved, and completes t with its last.
func (l *link) advance(t *transfer, n int) {
	if t.left -= n; t.left > t.later {
		return
	}
	if t.later > 0 {
		l.nextStage(t)
		return
	}
	o, planned := t.op, t.planned
	l.endTransfer(t)
	o.complete()
	if planned {
		l.planned()
	}
}

// withdraw gives an offer back, unless a receive has claimed it. One that a receive
// has only taken from the table goes back if that fails.
func (l *link) withdraw(id uint64) {
	if m := l.offers[id]; m != nil {
		if m.recalled = true; m.table().Remove(&m.entry) {
			l.returnOffer(m)
		}
	}
}

func (l *link) returnOffer(m *op) {
	id, _, _ := m.small.fields()
	l.post(control(verbWithdrawn, id, 0), nil)
	l.forget(m)
}

func (l *link) withdrawn(id uint64) bool {
	t := l.findTransfer(id)
	if t == nil {
		return true // It ended when its receiver closed.
	}
	if t.withdrawing == nil || t.claimed {
		return false
	}
	l.abandon(t.op, t.withdrawing)
	return true
}
