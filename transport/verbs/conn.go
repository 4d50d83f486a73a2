//go:build linux

package verbs

import (
	"cmp"
	"net"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// A conn is a device's side of its connection to one peer.
//
// It is first dialled, or not even that if the peer dialled. It is admitted
// when its queue pair is connected, opens when the peer's is too, may fail at
// any time, and is down once the failure has been reported.
type conn struct {
	peer   int
	qp     provider.QP // Nil unless admitted and not yet down.
	number uint32      // The queue pair's.
	stream net.Conn
	open   bool

	// Requests numbered from oldest up to next are in the send queue.
	requests     []request
	oldest, next uint32
	unsignalled  int // How many of the newest ask for no completion.
	unrung       int // How many of the newest the adapter has not been told of.
	// partial is what remains of a transfer that the send queue could not hold.
	partial    transport.Transfer
	hasPartial bool

	// burst counts the messages sent while the device's polls stood at burstPoll.
	burst     int
	burstPoll uint64

	credits int // How many messages the peer has buffers for.
	window  int // How many credits the peer has, or is owed, in all.
	owed    int

	err error
	// drained is the device's count of completions by which all that arrived
	// before the failure have been seen.
	drained uint64
}

// A request holds what is to be done when an entry leaves the send queue.
type request struct {
	staged   bool // The buffer is to be released.
	buffer   uint32
	finishes bool // The token is to be reported, with the refusal if any.
	refusal  refusal
	token    uint64
}

// A receive's ID is its buffer's. A request's has this bit, then its peer, and
// its number in the low half.
const requestBit = 1 << 63

// conn returns the connection to peer, in whatever state.
func (d *device) conn(peer int) *conn {
	if d.conns.Get(peer) == nil {
		d.conns.Set(peer, &conn{peer: peer})
	}
	return d.conns.Get(peer)
}

// ready returns the connection to peer if it is open and has room for a
// request. Otherwise it sees to it that this is on its way.
func (d *device) ready(peer int) *conn {
	c := d.conns.Get(peer)
	if c == nil {
		d.conn(peer)
		d.mesh.Connect(peer)
		return nil
	}
	if !c.takesPosts() {
		return nil
	}
	return c
}

// refuse answers a post that must be repeated. What it waits for may depend on
// held messages, so they leave.
func (d *device) refuse() transport.Status {
	d.flush()
	d.refused = true
	return transport.Retry
}

// room returns how many more requests the send queue holds.
func (c *conn) room() int { return len(c.requests) - int(c.next-c.oldest) }

// takesPosts leaves the last place in the send queue for returning credits.
func (c *conn) takesPosts() bool { return c.open && c.room() > 1 }

func (c *conn) request(number uint32) *request {
	return &c.requests[number&uint32(len(c.requests)-1)]
}

// enter gives r its place in the send queue. It asks for a completion if
// something waits for one, and otherwise just often enough to learn that the
// queue has emptied.
func (c *conn) enter(r *provider.Request, done request) {
	r.ID = requestBit | uint64(c.peer)<<32 | uint64(c.next)
	*c.request(c.next) = done
	c.next++
	c.unrung++
	c.unsignalled++
	if done.staged || done.finishes || c.unsignalled >= len(c.requests)/2 {
		r.Flags, c.unsignalled = provider.Signal, 0
	}
}

// retire takes the requests before end out of the send queue.
func (d *device) retire(c *conn, end uint32, err error, h transport.Handler) {
	for c.oldest != end {
		done := *c.request(c.oldest)
		c.oldest++
		if done.staged {
			d.buffers.release(done.buffer)
		}
		if done.finishes {
			h.Finished(done.token, cmp.Or(done.refusal.err(), err))
		}
	}
}

// ring tells the adapter of c's newest requests.
func (d *device) ring(c *conn) {
	if c.unrung == 0 || c.qp == nil {
		return
	}
	c.unrung = 0
	if err := c.qp.Ring(); err != nil {
		d.fail(c, err)
	}
}

// flush rings for all held messages.
func (d *device) flush() {
	for _, c := range d.held {
		d.ring(c)
	}
	d.held = d.held[:0]
}

// destroy stops the adapter's work for c.
func (c *conn) destroy() error {
	qp := c.qp
	c.qp, c.open = nil, false
	if qp == nil {
		return nil
	}
	return qp.Close()
}
