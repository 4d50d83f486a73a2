package progress

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// An Outcome is the answer to a post.
type Outcome uint8

const (
	// Retry means that nothing has happened, for want of resources or, with an
	// error, for good. A post that answers so has made some progress itself.
	Retry Outcome = iota
	// Done means that the operation has completed. No event will follow.
	Done
	// Posted means that one event will report its completion. Until then the engine
	// borrows its buffers. Only a send or a receive still obeys the channel's context.
	Posted
)

func (o Outcome) String() string { return [...]string{"retry", "done", "posted"}[o] }

// A Protocol is a way for a message or a put to travel; see [Thresholds].
type Protocol uint8

const (
	// BySize leaves the choice to the engine.
	BySize Protocol = iota
	// Inline refuses a payload that does not fit its descriptor.
	Inline
	// Eager sends a payload with its envelope, whatever the threshold, and refuses
	// one that does not fit a message. For want of credit, it is still offered.
	Eager
	// Rendezvous moves a payload only once its target has a place for it.
	Rendezvous
)

// PostOptions adjust a post, and combine freely.
type PostOptions struct {
	// Completion gets the event of a posted operation, with ID in it. If it is nil,
	// a message of eager size is copied rather than posted, and an error that comes
	// later is reported by [Engine.Close].
	Completion Completion
	ID         uint64
	// Queue has the engine keep what cannot start yet, instead of answering [Retry].
	Queue    bool
	Protocol Protocol
	// Packet holds the buffer. Unless the post answers [Retry], the engine releases
	// it, or hands it back: in the event of a receive or a get, or with a get's [Done].
	Packet *packetpool.Packet
}

// mostPosted is how many operations may wait on a link before posts answer Retry.
const mostPosted = 256

func (o *PostOptions) done() Outcome {
	if o.Packet != nil {
		o.Packet.Release()
	}
	return Done
}

// eager reports whether a payload travels with its envelope, or why it cannot.
func (o *PostOptions) eager(l *link, size int) (bool, *cause) {
	limit := min(l.limits.Send, maxEager)
	switch o.Protocol {
	case BySize:
		return size < l.eagerBelow, nil
	case Rendezvous:
		return false, nil
	case Inline:
		limit = l.limits.Inline
	case Eager:
	default:
		return false, badArgument("protocol %d is unknown", o.Protocol)
	}
	if size > limit {
		return false, badArgument("%d bytes exceed the protocol's limit of %d", size, limit)
	}
	return true, nil
}

// keep returns the buffer for an operation that goes on, and the post's answer.
func (o *PostOptions) keep(buf []byte, eager bool) ([]byte, Outcome) {
	if eager && o.Completion == nil && o.Packet == nil {
		return bytes.Clone(buf), Done
	}
	return buf, Posted
}

func badArgument(format string, args ...any) *cause {
	return localCause(fmt.Errorf("%w: %s", ErrArgument, fmt.Sprintf(format, args...)))
}

// enter returns the link to a member, with its device locked, unless a post to it
// cannot start. Only what is matched follows the channel's assertions.
func (c *Channel) enter(member, tag int, matched bool) (*link, *cause) {
	if uint(member) >= uint(len(c.group.Members)) || tag < 0 {
		return nil, cmp.Or(c.badAddress(member, tag, false), badArgument("a post needs a rank"))
	}
	d, endpoint := c.dev, 0
	switch {
	case !c.routed && c.group.placement == nil:
		endpoint = c.laneEndpoint(member, c.lane)
	case matched:
		d, endpoint, _ = c.route(member, tag)
	default:
		if endpoint = c.endpoint(member); int(c.group.Members[member]) == c.engine.rank {
			d = c.engine.deviceAt(endpoint)
		}
	}
	d.lock.Lock()
	if c.hindered() {
		if why := c.stranded(member, tag); why != nil {
			d.lock.Unlock()
			return nil, why
		}
	}
	return d.linkTo(endpoint), nil
}

func (c *Channel) scopeOf(member int) uint64 { return c.base + c.group.place(member).offset() }

func (c *Channel) envelope(v verb, dest, tag int, signature uint32) transport.Header {
	return envelope(v, c.scopeOf(dest), tag, c.group.Rank, signature)
}

// leave undoes enter, after a post with the given outcome.
func (l *link) leave(outcome Outcome) Outcome {
	d := l.dev
	l.loopBack()
	if d.lock.Unlock(); outcome == Retry {
		d.glance()
	}
	return outcome
}

// clear reports whether a message may leave now, with none before it.
func (l *link) clear() bool {
	if l.listed && !l.loop && !l.down {
		l.flushMessages()
	}
	return l.direct || l.clearLoop()
}

// sendEager sends a whole message of the scope if it can, and says what it lacks
// if not.
func (l *link) sendEager(h transport.Header, payload []byte) (sent, starved bool) {
	cost := eagerCost(len(payload))
	switch {
	case l.unfunded:
		return false, false
	case !l.spend(cost):
		return false, true
	case l.clearLoop():
		l.deliver(h, payload)
	case l.loop || !l.direct && !l.clear() || !l.transmit(h, payload, true):
		l.credit += cost
		return false, false
	}
	l.sent += reported(h.A)
	return true, false
}

// PostSend sends buf to a member, where any receive of the channel can match it.
func (c *Channel) PostSend(buf []byte, dest, tag int, o PostOptions) (Outcome, error) {
	if o.Protocol == BySize && c.sendNow(buf, markOf(verbEager, 0), dest, tag, true) {
		return o.done(), nil
	}
	l, why := c.enter(dest, tag, true)
	if why == nil {
		var outcome Outcome
		if outcome, why = c.postSend(l, buf, dest, tag, &o); why == nil {
			return l.leave(outcome), nil
		}
		l.dev.lock.Unlock()
	}
	return Retry, why.in(c.engine.rank, fmt.Sprintf("send %d bytes to rank %d, tag %d", len(buf), dest, tag))
}

func (c *Channel) postSend(l *link, buf []byte, dest, tag int, o *PostOptions) (outcome Outcome, why *cause) {
	eager, why := o.eager(l, len(buf))
	if why != nil {
		return Retry, why
	}
	offered := !eager
	if eager {
		var sent bool
		if sent, offered = l.sendEager(c.envelope(verbEager, dest, tag, 0), buf); sent {
			return o.done(), nil
		}
	}
	if !o.Queue && (!offered || !l.clear() || l.outbound >= mostPosted) {
		return Retry, nil
	}
	buf, outcome = o.keep(buf, eager)
	s := c.posting(l, buf, dest, tag, o)
	if c.expiry != nil && outcome == Posted {
		Request{s, s.use()}.follow(c)
	}
	if offered {
		l.offer(s, c.envelope(verbOffer, dest, tag, 0))
	} else {
		l.queueEager(s, c.envelope(verbEager, dest, tag, 0))
	}
	return outcome, nil
}

// posting returns a new send for a post.
func (c *Channel) posting(l *link, buf []byte, dest, tag int, o *PostOptions) *op {
	s := l.dev.newOp()
	c.prepare(s, kindSend, buf, Bytes, c.group.Rank, tag)
	s.entry.Key.Scope, s.size, s.dest, s.packet = c.scopeOf(dest), len(buf), dest, o.Packet
	s.notify(o.Completion, o.ID)
	return s
}

// queueEager sends s from the backlog, after sendEager has found credit for it.
func (l *link) queueEager(s *op, h transport.Header) {
	if !l.unfunded {
		l.credit -= eagerCost(s.size)
	}
	l.dispatch(s, h, s.buf)
}

// PostRecv receives one message. Matching by tag alone or by rank alone takes [Any]
// as the other. If buf is nil, the engine supplies a buffer of the message's size:
// a packet if the channel has a pool that can. A receive is always posted.
func (c *Channel) PostRecv(buf []byte, source, tag int, o PostOptions) (Outcome, error) {
	why := c.badAddress(source, tag, true)
	if why == nil {
		why = c.obstacle(tag)
	}
	if why == nil && buf == nil && (o.Completion == nil || o.Packet != nil) {
		why = badArgument("a receive with no buffer needs a completion, and takes no packet")
	}
	if why != nil {
		return Retry, why.in(c.engine.rank, describeReceive(kindReceive, source, tag))
	}
	k := kindReceive
	if buf == nil {
		k = kindAllocate
	}
	s := c.receiver(source, tag).newOp()
	r := Request{s, c.prepare(s, k, buf, Bytes, source, tag)}
	s.packet = o.Packet
	if c.post(r, source, tag); c.expiry != nil {
		r.obey(c)
	}
	r.Notify(o.Completion, o.ID)
	return Posted, nil
}
