package progress

import (
	"fmt"
	"time"

	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/transport"
)

// A link is a device's state for one endpoint that it talks to. The device's
// lock guards it.
type link struct {
	dev      *device
	endpoint int
	// port reaches the peer, within limits. eagerBelow is the first size that
	// takes a rendezvous.
	port       transport.Device
	limits     *transport.Limits
	eagerBelow int
	// direct is set while a message may go straight to the back end: nothing
	// queues before it, and the link is not down, unfunded or a loop.
	direct bool
	// loop is set on a device's link to itself, which needs no back end.
	loop bool
	// down is set once the back end cannot reach the peer.
	down bool
	// listed is set while the link is in its device's backlog.
	listed bool
	// flushing is set while its queues are being sent, which a loop can re-enter.
	flushing bool

	// credit is what may still be spent on eager messages, and sent counts
	// those that left. starved is set from asking for credit until some comes.
	credit  int
	sent    uint64
	starved bool
	// unfunded is set until the first credit of a late link comes; see fund.
	unfunded bool
	// traffic is nil unless the job is recorded.
	traffic *meter.Traffic

	// window is all the credit that the peer was given, and owed what is free
	// but not returned yet. taken counts the eager messages that were received.
	window, owed int
	taken        uint64
	// waiting counts the peer's messages that no receive has taken.
	waiting int
	// surprised is set if the last one was unexpected, as the next probably is.
	surprised bool
	// dropped has the trouble bits of the scopes whose messages it has discarded.
	dropped uint64
	// offers holds those that the peer can withdraw, by its transfer id.
	offers map[uint64]*op

	// messages keep their order. bulk holds the payloads of transfers, and goes
	// second, so that a large message does not delay a small one.
	messages, bulk parcelQueue
	// inbound and outbound count the link's transfers.
	inbound, outbound int
	planner           *planner

	rank int
	// verdict fails the job unless the loss of the link is explained in time.
	verdict *time.Timer
	farewell
	oneSided
	_ [64]byte // Keeps another device's link off these cache lines.
}

func (d *device) linkTo(endpoint int) *link {
	if l := d.links.Get(endpoint); l != nil {
		return l
	}
	return d.newLink(endpoint)
}

func (d *device) newLink(endpoint int) *link {
	e := d.engine
	rank, _ := e.locate(endpoint)
	p := d.ports[e.networkTo(rank)]
	l := &link{
		dev: d, endpoint: endpoint, rank: rank, loop: endpoint == d.endpoint, direct: endpoint != d.endpoint,
		port: p.Device, limits: &p.limits, eagerBelow: p.eagerBelow(),
	}
	if e.meter != nil {
		l.traffic = e.meter.Peer(rank)
	}
	d.links.Set(endpoint, l)
	d.used = append(d.used, l)
	l.fund()
	return l
}

// trySend reports whether the message has left.
func (l *link) trySend(h transport.Header, payload []byte) bool {
	return l.direct && l.transmit(h, payload, false)
}

// transmit gives a message to the back end, and reports whether it took it.
func (l *link) transmit(h transport.Header, payload []byte, more bool) bool {
	return l.dev.accepted(l.port.Send(l.endpoint, h, payload, more))
}

// accepted notes the back end's answer to a post, and reports whether it took it.
func (d *device) accepted(status transport.Status) bool {
	if status == transport.Retry {
		d.retries++
		return false
	}
	if status == transport.Held {
		d.setHolding(1)
	}
	return true
}

// post sends a control message now or later. It needs no credit.
func (l *link) post(h transport.Header, b *body) {
	if l.down {
		return
	}
	p := l.dev.parcels.get()
	if p.header = h; b != nil {
		p.body = *b
		p.payload = p.body[:]
	}
	if l.trySend(h, p.payload) {
		l.dev.parcels.put(p)
	} else {
		l.enqueue(&l.messages, p)
	}
}

// control handles a message that is not matched, and reports whether it made sense.
func (l *link) control(h transport.Header, payload []byte) bool {
	switch verbOf(h) {
	case verbAccept:
		return len(payload) == len(body{}) && l.accepted(h.A, h.B, (*body)(payload))
	case verbData:
		return l.data(h.A, h.B, payload)
	case verbMoved:
		return l.moved(h.A, h.B)
	case verbWithdraw:
		l.withdraw(h.A)
	case verbWithdrawn:
		return l.withdrawn(h.A)
	case verbCredit:
		l.credited(int(h.A))
	case verbStarved:
		l.widen()
	case verbBye:
		l.heardBye(h.A, h.B)
	case verbByeBack:
		l.delivered, l.answered = h.A, true
	case verbActive:
		return l.activate([]transport.Message{{Header: h, Payload: payload}}) == 1
	case verbKnown:
		l.changeRoute(h.A, func(r *route) { r.known |= 1 << h.B })
	case verbUnknown:
		l.changeRoute(h.A, func(r *route) { r.known &^= 1 << h.B })
	case verbOrder:
		return l.ordered(h, payload)
	case verbAnswer:
		return l.answer(h.A, h.B, verdict(signatureOf(h)))
	case verbLease:
		return len(payload) == len(body{}) && l.leased(Key(h.A), (*body)(payload))
	case verbRecall:
		l.recalled(Key(h.A))
	case verbReturn:
		l.returned(Key(h.A))
	default:
		return false
	}
	return true
}

// violation fails the job over a message that no correct peer sends.
func (l *link) violation(what string) {
	e := l.dev.engine
	e.blame(l.rank, fmt.Sprintf("sent rank %d %s", e.rank, what))
}
