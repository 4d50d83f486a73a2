package progress

import (
	"slices"

	"github.com/gompi/gompi/transport"
)

const (
	// flushBytes and flushCount bound what one flush sends on one link, and so
	// how long it keeps the device.
	flushBytes = 256 << 10
	flushCount = 256
)

// A parcel is something that a link has yet to send.
type parcel struct {
	prev, next *parcel

	// A message has a header and a payload, which is body if the engine wrote
	// it. If it is the envelope of a user's send, send is that.
	header  transport.Header
	payload []byte
	body    body
	send    *op

	// Bulk is the range of a transfer's bytes from offset. It moves by the
	// remote operation op, or in messages if that is zero.
	transfer    *transfer
	offset, end int
	op          transport.Op
}

type parcelQueue struct{ head, tail *parcel }

func (q *parcelQueue) push(p *parcel) {
	if p.prev = q.tail; p.prev == nil {
		q.head = p
	} else {
		p.prev.next = p
	}
	q.tail = p
}

func (q *parcelQueue) remove(p *parcel) {
	if p.prev == nil {
		q.head = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		q.tail = p.prev
	} else {
		p.next.prev = p.prev
	}
}

// parcelPool keeps a device's spare parcels.
type parcelPool struct{ free []*parcel }

func (pool *parcelPool) get() *parcel {
	n := len(pool.free) - 1
	if n < 0 {
		return new(parcel)
	}
	p := pool.free[n]
	pool.free = pool.free[:n]
	return p
}

func (pool *parcelPool) put(p *parcel) {
	const keep = 1 << 15
	if *p = (parcel{}); len(pool.free) < keep {
		pool.free = append(pool.free, p)
	}
}

// enqueue adds p to one of the link's queues. Each link has its own, so a
// stalled peer holds up nobody else.
func (l *link) enqueue(q *parcelQueue, p *parcel) {
	q.push(p)
	l.direct = l.direct && q != &l.messages
	if !l.listed {
		l.listed = true
		l.dev.backlog = append(l.dev.backlog, l)
	}
}

func (l *link) idle() bool { return l.messages.head == nil && l.bulk.head == nil }

// flush gives each link with a backlog a turn, and reports whether any moved.
func (d *device) flush() (moved bool) {
	for _, l := range d.backlog {
		moved = l.flush() || moved
	}
	d.backlog = slices.DeleteFunc(d.backlog, func(l *link) bool {
		l.listed = !l.idle() && !l.down
		return !l.listed
	})
	return moved
}

func (l *link) flush() bool {
	if l.down {
		return false
	}
	l.flushing = true
	moved := l.flushMessages()
	moved = l.flushBulk() || moved
	l.flushing = false
	return moved
}

func (l *link) flushMessages() (moved bool) {
	for n, bytes := 0, 0; l.messages.head != nil && n < flushCount && bytes < flushBytes; n++ {
		p := l.messages.head
		if l.unfunded && verbOf(p.header) != verbCredit || !l.loop && !l.transmit(p.header, p.payload, p.next != nil) {
			break
		}
		l.messages.remove(p)
		moved, bytes = true, bytes+len(p.payload)
		o := p.send
		if o != nil {
			o.parcel = nil
		}
		if l.loop {
			l.deliver(p.header, p.payload)
		}
		if o != nil && (verbOf(p.header) == verbEager || verbOf(p.header) == verbActive) {
			l.dispatched(o)
		}
		l.dev.parcels.put(p)
	}
	l.direct = l.messages.head == nil && !l.loop && !l.unfunded
	return moved
}

func (l *link) flushBulk() (moved bool) {
	for bytes := 0; l.bulk.head != nil && bytes < flushBytes; moved = true {
		p := l.bulk.head
		t, n := p.transfer, 0
		if p.op != 0 {
			if !l.postRemote(p) {
				break
			}
			p.offset = p.end
		} else {
			n = min(p.end-p.offset, t.fragment)
			h, fragment := control(verbData, t.peerID, uint64(p.offset)), t.op.buf[p.offset:][:n]
			if l.loop {
				l.dev.Received(l.endpoint, h, fragment)
			} else if !l.transmit(h, fragment, false) {
				break
			}
			p.offset += n
		}
		if p.offset == p.end {
			l.bulk.remove(p)
			l.dev.parcels.put(p)
		}
		if bytes += n; n > 0 {
			t.mine -= n
			l.advance(t, n)
		}
	}
	return moved
}

// loopBack delivers what a call has queued for its own rank. No back end would
// wake the background goroutine for what remains, so it does.
func (l *link) loopBack() {
	if l.loop && !l.flushing {
		if l.flush(); !l.idle() {
			l.dev.port.Wake()
		}
	}
}
