package inproc

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/internal/sparse"
	"github.com/gompi/gompi/transport"
)

// A device implements [transport.Device]. Other devices use its inbox and its
// regions; the fabric reads its routes; the rest is its caller's.
type device struct {
	fabric  *Fabric
	limits  transport.Limits
	address []byte
	secret  []byte
	dice    dice
	heap    *sharedmem.Heap

	self   int // Negative until Start.
	peers  transport.Peers
	routes sparse.Table[route] // By peer; nil until first used, in either direction.
	// callers holds the routes that lead here, by their owner's number.
	callers map[int]*route

	polls     uint64
	taken     batch  // What the last Poll took from the inbox.
	delayed   []byte // Messages whose routes are not due.
	transfers []transfer

	timer  *time.Timer // The sleeper's.
	closed chan struct{}

	inbox   inbox
	regions regions
}

// A route is one device's view of a peer.
type route struct {
	from, to *device // To is nil only if the route is severed.
	peer     int
	share    share // Of to's inbox.
	greeted  bool  // Whether a hello has been sent.

	// cause is set once, when the route is severed. From then on it carries no
	// posts; down follows when Poll has caught up with the peer's messages.
	cause atomic.Pointer[error]
	down  bool
	due   uint64 // The first poll that may deliver the peer's messages.
}

// sever ends a route, and queues the notice behind what the peer has sent.
func (r *route) sever(cause error) {
	if r.cause.CompareAndSwap(nil, &cause) {
		r.from.inbox.force(&message{peer: r.peer, kind: down})
	}
}

// err returns why the route was severed, or nil.
func (r *route) err() error {
	if cause := r.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func newDevice(f *Fabric, limits transport.Limits, secret []byte) *device {
	d := &device{fabric: f, limits: limits, secret: secret, self: -1, callers: map[int]*route{}, closed: make(chan struct{})}
	d.dice.Faults = f.faults
	d.dice.seed(d.self)
	d.inbox.wakeups = make(chan struct{}, 1)
	return d
}

func (d *device) Address() []byte          { return d.address }
func (d *device) Limits() transport.Limits { return d.limits }

func (d *device) Start(self int, peers transport.Peers) {
	d.fabric.start(d, self, peers)
	d.dice.seed(self)
}

func (d *device) route(peer int) *route {
	if r := d.routes.Get(peer); r != nil {
		return r
	}
	return d.fabric.connect(d, peer)
}

// admit returns the route for a post, or nil if the post must answer Retry.
func (d *device) admit(peer int) *route {
	r := d.route(peer)
	if r.err() != nil {
		return nil
	}
	if d.dice.hit(d.dice.Retry) {
		d.inbox.poke()
		return nil
	}
	return r
}

func (d *device) Send(peer int, h transport.Header, payload []byte, _ bool) transport.Status {
	if len(payload) > d.limits.Send {
		panic(fmt.Sprintf("inproc: a message of %d bytes exceeds the limit of %d", len(payload), d.limits.Send))
	}
	m := message{header: h, peer: d.self, payload: payload}
	r := d.admit(peer)
	if r == nil || !r.to.inbox.offer(&m, &d.inbox, &r.share, cmp.Or(d.dice.Queue, defaultQueue)) {
		return transport.Retry
	}
	return transport.Done
}

func (d *device) Poll(h transport.Handler) bool {
	d.polls++
	moved := false
	if earlier := d.delayed; len(earlier) > 0 {
		d.delayed = earlier[:0] // What is still not due moves to the front.
		moved = d.deliver(h, earlier, false)
	}
	if fresh := d.inbox.take(&d.taken); len(fresh) > 0 {
		d.deliver(h, fresh, true)
		moved = true
	}
	if len(d.transfers) > 0 && d.advance(h) {
		moved = true
	}
	return moved
}

// deliver passes on those messages whose routes are due, and reports whether
// there were any. Only a fresh one can start a delay, so that each delay ends.
func (d *device) deliver(h transport.Handler, queue []byte, fresh bool) (delivered bool) {
	var m message
	for len(queue) > 0 {
		queue = m.cut(queue)
		r := d.route(m.peer)
		if fresh && d.dice.Delay > 0 && r.due <= d.polls {
			r.due = d.polls + d.dice.delay()
		}
		switch {
		case r.down: // The peer was sending while it was dropped.
		case r.due > d.polls:
			d.delayed = m.appendTo(d.delayed)
		case m.kind == down:
			r.down, delivered = true, true
			d.abort(h, r)
			h.Down(r.peer, r.err())
		case m.kind == data:
			delivered = true
			h.Received(m.peer, m.header, m.payload)
		}
	}
	return delivered
}

func (d *device) Arm() bool {
	return d.inbox.arm() && len(d.delayed) == 0 && len(d.transfers) == 0
}

func (d *device) Sleep(timeout time.Duration) {
	var expired <-chan time.Time
	if timeout != 0 {
		if d.timer == nil {
			d.timer = time.NewTimer(timeout)
		}
		d.timer.Reset(timeout)
		defer d.timer.Stop()
		expired = d.timer.C
	}
	select {
	case <-d.inbox.wakeups:
	case <-expired:
	case <-d.closed:
	}
}

func (d *device) Wake() { d.inbox.wake() }

func (d *device) Close() error {
	if d.fabric.leave(d) {
		d.regions.removeAll()
		d.transfers = nil
		close(d.closed)
	}
	return nil
}
