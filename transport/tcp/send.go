package tcp

import (
	"slices"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

const (
	// pieceSize bounds the time that one system call keeps the garbage collector
	// waiting, and that a write keeps a message waiting, to about a quarter of a
	// millisecond. Smaller pieces cost bandwidth.
	pieceSize = 1 << 20
	// maxWrites is how many writes a connection queues.
	maxWrites = 128
	// maxHeld is the payload size up to which sharing a system call repays
	// the copy.
	maxHeld = 16 << 10
)

// A write is what remains to be sent of a transfer.
type write struct {
	data               []byte
	key, offset, token uint64
}

func (d *device) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	if len(payload) > d.limits.Send {
		panic("tcp: message exceeds the device's limit")
	}
	c := d.conn(peer)
	size := headerSize + len(payload)
	if !c.blocked && !d.fits(c, size) {
		d.flush(c)
	}
	if c.state != connected || !d.fits(c, size) {
		return c.refuse()
	}

	f := frame{kindMessage, uint32(len(payload)), h}
	if c.burst.add(d.polls, more) && len(payload) <= maxHeld && !c.blocked {
		d.enqueue(c, &f, payload)
		d.schedule(c)
		if !d.holding {
			d.holding = true
			d.poller.setAlarm()
		}
		return transport.Held
	}
	d.transmit(c, &f, payload)
	if d.holding {
		d.sendHeld()
	}
	return transport.Done
}

// sendHeld sends what is held for any peer.
func (d *device) sendHeld() {
	d.holding = false
	for _, c := range d.scheduled {
		if !c.blocked {
			d.flush(c)
		}
	}
	d.poller.idleAlarm()
}

// fits reports whether c can queue a frame. One that is longer than a packet comes first.
func (d *device) fits(c *conn, size int) bool {
	return c.out.len() == 0 || c.out.len()+size <= d.stock.packets.PacketSize()
}

// transmit sends a frame, which fits, and queues what the socket does not take.
func (d *device) transmit(c *conn, f *frame, payload []byte) {
	if c.blocked || c.out.len() > 0 {
		d.enqueue(c, f, payload)
		if !c.blocked {
			d.flush(c)
		}
		return
	}
	head, rest := d.staging[:headerSize], payload
	f.encode(head)
	if len(payload) <= d.limits.Inline {
		head, rest = append(head, payload...), nil
	}
	if n := d.write(c, head, rest, nil); c.blocked {
		d.enqueue(c, f, payload)
		c.out.consume(&d.stock, n)
	}
}

func (d *device) enqueue(c *conn, f *frame, payload []byte) {
	c.out.reserve(&d.stock, c.out.len()+headerSize+len(payload), (*packetpool.Pool).Get)
	b := c.out.extend(headerSize + len(payload))
	f.encode(b)
	copy(b[headerSize:], payload)
}

// flush sends queued messages, unless a piece is under way.
func (d *device) flush(c *conn) {
	if c.state == connected && c.out.len() > 0 && c.sent == 0 {
		d.dequeue(c, d.write(c, c.out.bytes(), nil, nil))
	}
}

// dequeue forgets n bytes of messages that the socket has taken.
func (d *device) dequeue(c *conn, n int) {
	if n > 0 {
		c.out.consume(&d.stock, n)
		d.relieve(c)
	}
}

func (d *device) Post(t transport.Transfer) transport.Status {
	if t.Op != transport.Write {
		panic("tcp: operation is not among the device's")
	}
	c := d.conn(t.Peer)
	if c.state != connected || len(c.writes) == maxWrites {
		return c.refuse()
	}
	c.writes = append(c.writes, write{data: t.Local, key: t.Remote.ID, offset: t.Offset, token: t.Token})
	if !c.blocked {
		d.schedule(c)
		d.alert()
	}
	return transport.Done
}

// schedule has the next Poll send c's output.
func (d *device) schedule(c *conn) {
	if !c.scheduled {
		c.scheduled = true
		d.scheduled = append(d.scheduled, c)
	}
}

// push sends c's messages and one piece, and reports whether anything moved.
func (d *device) push(c *conn, h transport.Handler) bool {
	if c.state != connected {
		return false
	}
	if len(c.writes) == 0 {
		queued := c.out.len()
		d.flush(c)
		return c.out.len() < queued
	}

	w := &c.writes[0]
	data := w.data[:min(len(w.data), pieceSize)]
	f := piece{key: w.key, offset: w.offset, size: uint64(len(data)), extent: uint64(len(w.data))}.frame()
	head := d.staging[:headerSize]
	f.encode(head)
	var messages []byte
	if c.sent == 0 {
		messages = c.out.bytes()
	}
	n := d.write(c, messages, head[min(c.sent, headerSize):], data[max(c.sent-headerSize, 0):])
	d.dequeue(c, min(n, len(messages)))
	if c.sent += max(n-len(messages), 0); c.sent < headerSize+len(data) {
		return n > 0
	}

	c.sent = 0
	w.data, w.offset = w.data[len(data):], w.offset+uint64(len(data))
	token, finished := w.token, len(w.data) == 0
	if finished {
		c.writes = slices.Delete(c.writes, 0, 1)
		d.relieve(c)
	}
	if len(c.writes) > 0 || c.out.len() > 0 {
		d.schedule(c)
		d.alert()
	}
	if finished {
		h.Finished(token, nil)
	}
	return true
}

// write offers bytes to the socket and returns how many it took. If that is not
// all, c is left blocked or draining.
func (d *device) write(c *conn, first, second, third []byte) int {
	n, err := c.socket.send(first, second, third)
	if err != nil {
		// The peer's last messages may still be unread, so it is input that
		// ends the connection. The shutdown makes sure that it does.
		c.state = draining
		c.socket.shutdown()
		c.out.release(&d.stock)
	}
	if blocked := err == nil && n < len(first)+len(second)+len(third); blocked != c.blocked {
		c.blocked = blocked
		d.watch(c)
	}
	return n
}
