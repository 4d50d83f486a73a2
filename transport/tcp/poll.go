package tcp

import (
	"time"

	"github.com/gompi/gompi/transport"
)

const (
	// hotStreak is how many reads in a row make a connection hot. Reading it
	// directly saves a system call for each arrival, and saves its sender the
	// call into the poller, but costs two to take it out and put it back.
	hotStreak = 8
	// pace is the time between reads of the hot connection while at least
	// pacedSize bytes of a piece, which take about as long, are missing.
	pace, pacedSize = 20 * time.Microsecond, 256 << 10
	// scanEvery is how often a busy hot connection lets the others be scanned.
	scanEvery = 4
	// scanBatch bounds the connections that one scan reports.
	scanBatch = 32
)

// An interest is a set of conditions of a socket.
type interest uint8

const (
	readable interest = 1 << iota // Also at its end, and after an error.
	writable
)

// An event says that the socket of peer is ready.
type event struct {
	peer  int
	ready interest
}

func (d *device) Poll(h transport.Handler) bool {
	d.polls++
	moved := false
	if d.joining.Pending() {
		moved = true
		for _, j := range d.joining.Take() {
			d.join(j, h)
		}
	}
	if d.auditor.due.Load() && d.audit(h) {
		moved = true
	}
	if d.hot != nil && d.serve(d.hot, d.hotReady(), h) {
		moved = true
	}
	if d.watched > 0 && (d.hot == nil || !moved || d.polls%scanEvery == 0) {
		for _, e := range d.poller.scan() {
			moved = d.serve(d.conns.Get(e.peer), e.ready, h) || moved
		}
	}
	if len(d.scheduled) > 0 {
		moved = d.pushScheduled(h) || moved
	}
	if !d.holding {
		d.poller.idleAlarm()
	}
	return moved
}

// hotReady guesses what the hot connection is ready for. While much of a piece
// is still to come, it is read only now and then: each read takes the socket's
// lock and sends an acknowledgement, and both slow the sender down.
func (d *device) hotReady() interest {
	if d.hot.landing.size >= pacedSize {
		now := time.Now()
		if now.Sub(d.paced) < pace {
			return writable
		}
		d.paced = now
	}
	return readable | writable
}

// serve reads from c and schedules its output, as far as it is ready.
func (d *device) serve(c *conn, ready interest, h transport.Handler) (moved bool) {
	if ready&writable != 0 && c.blocked {
		d.schedule(c)
	}
	if ready&readable == 0 || !d.pull(c, h) {
		return false
	}
	if c != d.latest {
		d.latest, d.streak = c, 0
	}
	if d.streak++; d.streak == hotStreak && c.open() {
		d.alert() // A sleeper would miss this connection from now on.
		d.setHot(c)
	}
	return true
}

func (d *device) pushScheduled(h transport.Handler) (moved bool) {
	// What the handler posts meanwhile belongs to the next Poll.
	batch := d.scheduled
	d.scheduled, d.spare, d.holding = d.spare[:0], batch, false
	for _, c := range batch {
		c.scheduled = false
		if c.err != nil && c.open() {
			d.drop(c, c.err, h)
			moved = true
		}
		moved = d.push(c, h) || moved
	}
	return moved
}

// setHot makes c, which may be nil, the connection that is read directly.
func (d *device) setHot(c *conn) {
	former := d.hot
	d.hot = c
	if former != nil {
		d.watch(former)
	}
	if c != nil {
		d.watch(c)
	}
}

// watch brings the poller's interest in c up to date.
func (d *device) watch(c *conn) {
	var want interest
	if c.open() && c != d.hot {
		want = readable
		if c.blocked {
			want |= writable
		}
	}
	if want == c.interest {
		return
	}
	if err := d.poller.watch(c.socket, c.peer, c.interest, want); err != nil && c.open() {
		c.err = err
		d.schedule(c)
		d.alert()
		return
	}
	switch {
	case c.interest == 0:
		d.watched++
	case want == 0:
		d.watched--
	}
	c.interest = want
}

func (d *device) Arm() bool {
	if d.repost || d.joining.Pending() || len(d.scheduled) > 0 {
		d.repost = false
		return false
	}
	d.armed.Store(true)
	d.streak = 0
	d.setHot(nil)
	d.poller.arm()
	return true
}

// alert ends an armed Sleep for work that no socket announces.
func (d *device) alert() {
	if d.armed.Load() {
		d.armed.Store(false)
		d.poller.wake()
	}
}

func (d *device) Sleep(timeout time.Duration) {
	if lapsed := d.poller.sleep(timeout); lapsed {
		d.armed.Store(false)
	}
}

func (d *device) Wake() { d.poller.wake() }
