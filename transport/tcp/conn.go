package tcp

import (
	"net"

	"github.com/gompi/gompi/transport"
)

// The state of a connection only ever grows.
type state uint8

const (
	connecting state = iota
	connected
	draining // Output has failed. What the peer sent is still delivered.
	down
)

// A conn is the device's side of a connection to one peer.
type conn struct {
	peer     int
	socket   socket
	state    state
	interest interest // What the poller watches the socket for.
	err      error    // Set if the poller cannot watch it: the next Poll drops it.

	out       buffer  // Messages. The first may be partly sent, unless sent > 0.
	writes    []write // Oldest first.
	sent      int     // How much of the first write's next piece the socket has taken.
	blocked   bool    // The socket was full when last tried.
	scheduled bool    // It is in the device's list of that name.
	refused   bool    // A post was answered Retry.
	burst     burst

	in      buffer // The start of a message, or of a piece's header.
	landing piece  // What is missing of a piece whose header has arrived.
	bulk    bool   // The peer has lately sent pieces, and no long message.

	retransmits int64 // The socket's, once that is closed.
}

// A joiner is the outcome of connecting, on its way to Poll.
type joiner struct {
	peer   int
	socket socket
	err    error
}

// ready runs on a goroutine of the mesh.
func (d *device) ready(peer int, conn net.Conn, err error) {
	j := joiner{peer: peer, err: err}
	if err == nil {
		j.socket, j.err = detach(conn.(*net.TCPConn))
	}
	d.joining.Put(j)
	d.poller.wake()
}

func (d *device) join(j joiner, h transport.Handler) {
	c := d.conn(j.peer)
	if j.err != nil {
		d.drop(c, j.err, h)
		return
	}
	if d.arrivals == nil {
		d.arrivals = *d.stock.jumbos.Get().(*[]byte)
	}
	c.socket, c.state = j.socket, connected
	d.watch(c)
	d.relieve(c)
	d.scheduleAudit()
}

// conn returns the connection to peer, which it starts to make if need be.
func (d *device) conn(peer int) *conn {
	c := d.conns.Get(peer)
	if c == nil {
		c = &conn{peer: peer}
		d.conns.Set(peer, c)
		d.mesh.Connect(peer)
	}
	return c
}

// drop ends c and reports that its peer is down.
func (d *device) drop(c *conn, err error, h transport.Handler) {
	d.disconnect(c)
	writes := c.writes
	c.writes = nil
	for _, w := range writes {
		h.Finished(w.token, err)
	}
	h.Down(c.peer, err)
}

// disconnect releases c's socket and buffers.
func (d *device) disconnect(c *conn) {
	open := c.open()
	c.state = down
	if d.hot == c {
		d.hot = nil
	}
	if open {
		d.watch(c)
		c.retransmits = c.socket.retransmits()
		c.socket.close()
	}
	c.in.release(&d.stock)
	c.out.release(&d.stock)
}

func (c *conn) open() bool { return c.state == connected || c.state == draining }

// Retransmits implements [transport.Retransmitter].
func (d *device) Retransmits(peer int) int64 {
	switch c := d.conns.Get(peer); {
	case c == nil:
		return 0
	case c.open():
		return c.socket.retransmits()
	default:
		return c.retransmits
	}
}

// refuse answers a post that c cannot take now.
func (c *conn) refuse() transport.Status {
	c.refused = true
	return transport.Retry
}

// relieve notes that c may now take a post that it refused.
func (d *device) relieve(c *conn) {
	if c.refused {
		c.refused, d.repost = false, true
		d.alert()
	}
}
