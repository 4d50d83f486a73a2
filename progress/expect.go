package progress

import (
	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// expectPolls bounds how long a receive keeps the device to itself.
const expectPolls = 64

// An expectation is a blocking receive that is not in the table yet.
//
// Only the holder of a device's lock lets messages in. So if nothing waits under
// a receive's key, the receive can keep the lock, poll, and take the first
// message with that key as it arrives: no op, and no bucket between the message
// and its caller. Receives that other goroutines post meanwhile are concurrent
// with it, and may come before or after it. A wildcard needs a device that keeps no
// message at all, and takes the first that no posted receive wants.
type expectation struct {
	state expectState
	key   matching.Key
	// typ is nil for a claim, which has no buffer yet.
	typ *Type
	buf []byte
	// Once it is met, key and size are the message's.
	size int
	// caught is its message if that took more than a copy.
	caught *op
}

type expectState uint8

const (
	// unexpectant is also the state once a message is caught.
	unexpectant expectState = iota
	expectant
	met
)

// expect takes a message that has arrived, or briefly waits for one. It reports true
// if buf holds the message, which it never does if t is nil. Otherwise the receive must
// go on with the message m, which is not in the table, or be posted if m is nil.
func (c *Channel) expect(buf []byte, t *Type, source, tag int) (s Status, m *op, ok bool) {
	exact := uint(source) < uint(len(c.group.Members)) && tag >= 0
	if !exact && (c.hindered() || c.badAddress(source, tag, true) != nil || source == Nobody) {
		return s, nil, false
	}
	d := c.receiver(source, tag)
	if len(buf) >= d.eagerBelow || !d.lock.TryLock() {
		return s, nil, false
	}
	switch key := c.key(source, tag); {
	case c.hindered() && c.stranded(source, tag) != nil:
	case exact && !c.table.Vacant(key), !exact && (d.kept > 0 || c.rhythm != nil):
		if entry := c.table.TakeMessage(key); entry != nil {
			m = entry.Value
		}
	case !c.engine.crowded && c.engine.queued.Load() == 0:
		x := &d.expectation
		x.state, x.key, x.typ, x.buf = expectant, key, t, buf
		if d.pollExpectantly(); x.state == met {
			s, ok = statusOf(x.key, t, x.size), true
		} else {
			m, x.caught = x.caught, nil
		}
		x.state, x.buf = unexpectant, nil
	}
	if m != nil && t != nil && d.unload(m, buf, t, &s) {
		m, ok = nil, true
	}
	d.lock.Unlock()
	return s, m, ok
}

// pollExpectantly polls until the expectation ends or somebody else needs a turn.
func (d *device) pollExpectantly() {
	for range expectPolls {
		if d.stepFor((*singly)(d)) != pollIdle {
			d.noteActivity()
			if d.expectation.state != expectant || d.engine.queued.Load() != 0 {
				return
			}
		} else {
			spin.Pause()
		}
		if d.lock.Wanted() {
			return
		}
	}
}

// unload consumes the message m into buf, if that takes no more than a copy.
func (d *device) unload(m *op, buf []byte, t *Type, s *Status) bool {
	if m.kind != kindEager && m.size > len(m.small.cargo()) || m.signature != t.Signature || m.size > len(buf) || d.doomed(m) {
		return false
	}
	l := m.link
	if *s = statusOf(m.entry.Key, t, m.size); m.kind == kindEager {
		quick.Copy(buf, m.buf)
	} else {
		l.takeCargo(buf[:m.size], &m.small)
	}
	l.consume(m, 1)
	l.loopBack()
	return true
}

// singly is a device that takes no bursts. The messages behind an expected one are
// better off in their ring than in the table.
type singly device

func (s *singly) Received(peer int, h transport.Header, payload []byte) {
	(*device)(s).Received(peer, h, payload)
}
func (s *singly) Finished(token uint64, err error) { (*device)(s).Finished(token, err) }
func (s *singly) Down(peer int, err error)         { (*device)(s).Down(peer, err) }
