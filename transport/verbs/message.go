//go:build linux

package verbs

import (
	"encoding/binary"
	"errors"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// A message is its header and then its payload. Its immediate value holds the
// sender's index above the number of credits that it returns. An empty message
// only returns credits.
const (
	headerSize   = 24
	creditBits   = 8
	maxEndpoints = 1 << (32 - creditBits)
)

// Messages share a doorbell, up to doorbellBatch of them, once their burst is
// deep. Before that they leave at once, since the sender may go off to compute.
const deepBurst, doorbellBatch = 8, 16

var errMalformed = errors.New("the peer sent a message without a whole header")

func (d *device) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	c := d.ready(peer)
	inline := headerSize+len(payload) <= d.inline
	if c == nil || c.credits == 0 || !inline && !d.buffers.canStage() {
		return d.refuse()
	}
	racesync.Publish()
	c.credits--
	r := d.message(c)
	if inline {
		putHeader(d.header[:], h)
		c.enter(r, request{})
		c.qp.PushInline(r, d.header[:], payload)
	} else {
		id := d.buffers.take()
		b := &d.buffers.all[id]
		frame := b.bytes[:headerSize+len(payload)]
		putHeader(frame, h)
		copy(frame[headerSize:], payload)
		r.Local, r.Local.Length = b.segment, uint32(len(frame))
		c.enter(r, request{staged: true, buffer: id})
		c.qp.Push(r)
	}
	if d.hold(c, more) {
		return transport.Held
	}
	d.ring(c)
	d.flush()
	return transport.Done
}

// message starts a request for a message, which returns all that c owes.
func (d *device) message(c *conn) *provider.Request {
	d.request = provider.Request{Op: provider.Send, Immediate: uint32(d.self<<creditBits | c.owed)}
	c.owed = 0
	return &d.request
}

// hold reports whether c's newest message is to wait for a later doorbell.
func (d *device) hold(c *conn, more bool) bool {
	if !more || c.burstPoll != d.polls {
		c.burst, c.burstPoll = 0, d.polls
	}
	if c.burst++; c.burst <= deepBurst || c.unrung >= doorbellBatch || c.credits == 0 {
		return false
	}
	if c.unrung == 1 {
		d.held = append(d.held, c)
		d.setAlarm()
	}
	return true
}

func putHeader(b []byte, h transport.Header) {
	binary.LittleEndian.PutUint64(b[16:], h.C)
	binary.LittleEndian.PutUint64(b[8:], h.B)
	binary.LittleEndian.PutUint64(b, h.A)
}

func header(b []byte) transport.Header {
	return transport.Header{
		A: binary.LittleEndian.Uint64(b), B: binary.LittleEndian.Uint64(b[8:]), C: binary.LittleEndian.Uint64(b[16:]),
	}
}

// received handles the completion of a receive.
func (d *device) received(done *provider.Completion, h transport.Handler) {
	id := uint32(done.ID)
	c := d.source(done)
	switch {
	case c == nil:
		d.offer(id)
	case done.Status != provider.Success:
		d.offer(id)
		d.fail(c, done.Status)
	case done.Length == 0:
		d.offer(id) // Before the credits can draw another such message.
		c.credits += int(uint8(done.Immediate))
	case done.Length < headerSize:
		d.offer(id)
		d.fail(c, errMalformed)
	default:
		c.credits += int(uint8(done.Immediate))
		frame := d.buffers.all[id].bytes[:done.Length:done.Length]
		h.Received(c.peer, header(frame), frame[headerSize:])
		d.offer(id)
		c.owed++
		d.returnCredits(c)
	}
}

// source returns the connection on which a receive completed, unless it is down.
func (d *device) source(done *provider.Completion) *conn {
	if done.Status == provider.Success {
		if c := d.conns.Get(int(done.Immediate >> creditBits)); c != nil && c.owns(done) {
			return c
		}
		return nil
	}
	for c := range d.conns.All() {
		if c.owns(done) {
			return c
		}
	}
	return nil
}

func (c *conn) owns(done *provider.Completion) bool { return c.qp != nil && c.number == done.QP }

// offer puts a buffer into the receive queue.
func (d *device) offer(id uint32) {
	if err := d.queues.Receive(uint64(id), d.buffers.all[id].segment); err != nil {
		d.failAll(err)
	}
}
