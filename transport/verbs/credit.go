//go:build linux

package verbs

// Flow control keeps senders within the shared receive queue.
//
// Each connection has a window of credits, and adds as many buffers to the
// queue, plus one. A message spends a credit, which its receiver owes from when
// the buffer is back in the queue. Any message the other way returns what is
// owed. Failing that, an empty message does once it is more than half the
// window. That takes no credit: a second one could only be earned with credits
// from the first, so the one extra buffer is always there for it.
//
// Windows start small, since most peers are quiet. One doubles whenever it needs
// an empty message, while spare buffers last, and never shrinks.
const (
	minWindow, maxWindow = 3, 63
	// connBuffers is the least that a connection adds to the receive queue.
	connBuffers = minWindow + 1
)

// returnCredits sends an empty message if c owes enough. If the send queue is
// full, the completion that makes room calls it again.
func (d *device) returnCredits(c *conn) {
	if c.owed <= c.window/2 || c.err != nil || c.room() == 0 {
		return
	}
	d.widen(c)
	r := d.message(c)
	c.enter(r, request{})
	c.qp.PushInline(r, nil, nil)
	d.ring(c)
}

// widen doubles c's window, if that leaves most spare buffers to other peers.
func (d *device) widen(c *conn) {
	b, n := &d.buffers, c.window+1
	if c.window+n > maxWindow || n > b.spare/4 || !b.tryProvide(b.toReceive(n)) {
		return
	}
	b.spare -= n
	d.extendReceives(n)
	c.window += n
	c.owed += n
}

// extendReceives moves n free buffers into the receive queue.
func (d *device) extendReceives(n int) {
	for range n {
		d.offer(d.buffers.dedicate())
	}
}
