package progress

import (
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/matching"
)

// expectPolls bounds how long a receive keeps the device to itself.
const expectPolls = 64

// An expectation is a blocking receive that is not in the table yet.
//
// Only the holder of a device's lock lets messages in. So if nothing waits under
// a receive's key, the receive can keep the lock, poll, and take the first
// message with that key as it arrives: no op, and no bucket between the message
// and its caller. Receives that other goroutines post meanwhile are concurrent
// with it, and may come before or after it.
type expectation struct {
	state expectState
	key   matching.Key
	typ   *Type
	buf   []byte
	// size is the message's, once it is met.
	size int
}

type expectState uint8

const (
	// unexpectant is also the state after a message that needs an op.
	unexpectant expectState = iota
	expectant
	met
)

// expect briefly waits for an eager message that fits buf. It reports false,
// having received nothing, if the receive must be posted after all.
func (c *Channel) expect(buf []byte, t *Type, source, tag int) (size int, ok bool) {
	d, e := c.receiver(source, tag), c.engine
	if len(buf) >= d.eagerBelow || uint(source) >= uint(len(c.group.Members)) || tag < 0 ||
		e.crowded || e.queued.Load() != 0 || !d.lock.TryLock() {
		return 0, false
	}
	x := &d.expectation
	x.key = matching.Key{Scope: c.scope, Source: int32(source), Tag: int64(tag)}
	if (!c.hindered() || c.stranded(source, tag) == nil) && c.table.Vacant(x.key) {
		x.state, x.typ, x.buf = expectant, t, buf
		for range expectPolls {
			if d.step() != pollIdle {
				d.noteActivity()
				if x.state != expectant || e.queued.Load() != 0 {
					break
				}
			} else {
				spin.Pause()
			}
			if d.lock.Wanted() {
				break
			}
		}
		size, ok = x.size, x.state == met
		x.state, x.buf = unexpectant, nil
	}
	d.lock.Unlock()
	return size, ok
}
