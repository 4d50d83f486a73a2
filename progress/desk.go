package progress

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// A desk is an [expectation] of a neighbour's message. Only the device's loop can
// bring that, so the receive need not keep the lock: it waits at the desk of its
// scope, where the loop looks before it tries the table.
//
// States, which change under the device's lock but for the last:
//
//	free → occupied           by a receive under whose key nothing waits
//	occupied → served         by a message that fits
//	occupied → dismissed      by any other with its key, by a sweep, or by the receive
//	served, dismissed → free  by the receive, which is posted if it was dismissed
type desk struct {
	state uint32
	key   matching.Key
	typ   *Type
	buf   []byte
	// size is the message's, once it is served.
	size  int
	berth proc.Berth
	dev   *device
	_     [32]byte
}

const (
	free = iota
	occupied
	served
	dismissed
)

// deskCount is how many desks a device has. Scopes share them by their ids.
const deskCount = 64

func (d *device) desk(scope uint64) *desk { return &d.desks[scope/2%deskCount] }

// sit takes a desk for a receive, or returns nil if that must be posted. If the
// caller is to doze there, the device is still locked. Otherwise the wait is over.
func (c *Channel) sit(buf []byte, t *Type, source, tag int) (x *desk, doze bool) {
	d := c.receiver(source, tag)
	if len(buf) >= d.eagerBelow || tag < 0 {
		return nil, false
	}
	d.lock.Lock()
	if d.desks == nil {
		d.desks = new([deskCount]desk)
	}
	x = d.desk(c.scope)
	key := c.key(source, tag)
	if atomic.LoadUint32(&x.state) != free || !d.unburdened() ||
		c.hindered() && c.stranded(source, tag) != nil || !c.table.Vacant(key) {
		d.lock.Unlock()
		return nil, false
	}
	x.key, x.typ, x.buf, x.dev = key, t, buf, d
	spin.StoreRelease(&x.state, occupied)
	if c.expiry == nil && c.dozes(d) {
		return x, true
	}
	d.lock.Unlock()
	if !c.linger(&x.state, occupied) {
		d.lock.Lock()
		x.dismiss()
		d.lock.Unlock()
	}
	return x, false
}

// leave frees the desk, and reports whether its receive has a message.
func (x *desk) leave() (size int, ok bool) {
	size, ok = x.size, atomic.LoadUint32(&x.state) == served
	spin.StoreRelease(&x.state, free)
	return size, ok
}

// serve reports whether the desk's receive has taken a message of the loop.
func (x *desk) serve(h transport.Header, payload []byte) bool {
	if atomic.LoadUint32(&x.state) != occupied || verbOf(h) > verbOffer || x.key != keyOf(h) {
		return false
	}
	if !plain(h, payload, x.typ, x.buf) {
		x.end(dismissed)
		return false
	}
	quick.Copy(x.buf, payload)
	x.size = len(payload)
	x.end(served)
	return true
}

func (x *desk) dismiss() {
	if atomic.LoadUint32(&x.state) == occupied {
		x.end(dismissed)
	}
}

func (x *desk) end(state uint32) {
	x.buf = nil
	spin.StoreRelease(&x.state, state)
	if x.berth.Taken() {
		x.dev.engine.rouse(&x.berth)
	}
}

// clearDesks sends the receives that wait at desks to the table, where they will
// see any trouble that has been flagged.
func (d *device) clearDesks() {
	if d.desks != nil {
		for i := range d.desks {
			d.desks[i].dismiss()
		}
	}
}
