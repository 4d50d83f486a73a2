package progress

import (
	"runtime"
	"sync/atomic"

	"github.com/gompi/gompi/internal/spin"
)

// A dispatcher is a device's state for calling handlers. The device's lock guards
// it, and is dropped for the calls.
type dispatcher struct {
	// due holds the events that wait for a call. spare is the array before it.
	due, spare []entry
	// lent holds the data of those for a [Borrower], and repaid is the loan before it.
	lent, repaid loan
	// notifying is room for the receives of one burst.
	notifying []*op
	// dispatching is set by whoever will make the calls, until it has.
	dispatching bool
	// attended is set while the device has an attendant: a goroutine that calls
	// the handlers that no caller of Progress does, and polls for those who wait
	// on channels. signalled is set when it may have such a waiter to make way for.
	attended, signalled bool
	// visits counts those callers, and may be read without the lock. seen is its value
	// when the last attendant left.
	visits, seen uint32
}

// Progress does a bounded amount of the device's work, calls the handlers that
// are due, and reports whether anything happened. It waits for nothing, not even
// for another goroutine that is doing the same.
func (dev *Device) Progress() bool {
	d := dev.d
	result, _ := d.turn(true)
	if result == pollIdle || result == pollLocked {
		d.engine.giveWay()
		return false
	}
	return true
}

// turn polls, unless the device is manual and this is no caller's visit. It then calls
// the handlers that are due, unless somebody else is doing so, and also reports whether
// a goroutine may have been woken.
func (d *device) turn(visit bool) (result pollResult, woke bool) {
	if !d.lock.TryLock() {
		return pollLocked, false
	}
	if visit {
		spin.StoreRelease(&d.visits, d.visits+1)
	}
	mine := !d.dispatching
	if d.dispatching = true; visit || d.mode() != Manual {
		if result = d.step(); result != pollIdle {
			d.noteActivity()
		}
	}
	woke, d.signalled = d.signalled, false
	if !mine || len(d.due) == 0 {
		d.dispatching = !mine
		d.lock.Unlock()
		return result, woke
	}
	batch, lent := d.due, d.lent
	d.due, d.spare, d.lent, d.repaid = d.spare, nil, d.repaid, nil
	d.lock.Unlock()
	return max(result, pollMoved), d.dispatch(batch, lent) || woke
}

// dispatch makes the calls of a batch, and ends the caller's turn at dispatching.
func (d *device) dispatch(batch []entry, lent loan) (woke bool) {
	called := 0
	defer func() { // A handler may end the goroutine.
		d.lock.Lock()
		if called < len(batch) {
			d.due = append(batch[called:len(batch):len(batch)], d.due...)
		}
		var owed debt
		for i := range batch[:called] {
			if next := &batch[i].debt; !owed.merge(next) {
				owed.pay()
				owed = *next
			}
		}
		owed.pay()
		if clear(batch[:called]); called == len(batch) {
			d.spare, d.repaid = shed(batch, called), lent[:0]
		}
		d.dispatching = false
		d.summon()
		d.lock.Unlock()
	}()
	d.engine.Guard(func() {
		for called < len(batch) {
			en := &batch[called]
			called++
			switch f := en.to.(type) {
			case Borrower:
				if en.Packet == nil {
					f(en.Event)
				} else {
					f.Complete(en.Event)
				}
			case Handler:
				f(en.Event)
			default:
				woke = true
				en.to.Complete(en.Event)
			}
		}
	})
	return woke
}

// summon sees to it that what is due will be called.
func (d *device) summon() {
	if !d.dispatching && (len(d.due) > 0 || d.mode() == Polling && d.stopped == nil) {
		d.hire()
	}
}

// hire starts an attendant, unless there is one.
func (d *device) hire() {
	if !d.attended {
		d.attended = true
		d.engine.queued.Add(1)
		go d.attend()
	}
}

// yieldPolls is how often an attendant lets other threads have its core: it may have
// taken that from the very goroutine that its handlers have answered.
const yieldPolls = 4 * clockPolls

// attend is the attendant. It polls for more as a waiter would, because a wake-up
// costs more than a message, and leaves when it would park or a caller takes over.
func (d *device) attend() {
	e, dismissed := d.engine, false
	e.queued.Add(-1)
	defer func() {
		if !dismissed { // A handler has ended the goroutine.
			d.lock.Lock()
			d.attended = false
			d.summon()
			d.lock.Unlock()
		}
	}()
	visits := d.seen // Only attendants use it.
	var p pacer
	for !dismissed {
		mode := d.mode()
		result, woke := d.turn(false)
		if woke {
			runtime.Gosched()
		}
		if result == pollMoved {
			p.since = 0
		}
		pace := p.after(d, result)
		if pace == lookAround && mode == Background {
			d.attendOthers()
			if p.polls%yieldPolls == 0 {
				spin.YieldCore()
			}
		}
		if pace == park || mode == Manual || mode == Background && atomic.LoadUint32(&d.visits) != visits {
			if dismissed, p = d.dismiss(), (pacer{}); !dismissed {
				runtime.Gosched()
			}
		}
	}
}

// attendOthers is [Engine.pollOthers] for an attendant, which is no call.
func (d *device) attendOthers() {
	for _, other := range d.engine.devices {
		if other != d && !d.isLate() && other.mode() != Manual {
			other.poll(false)
		}
	}
}

// dismiss reports whether the attendant may leave.
func (d *device) dismiss() bool {
	d.lock.Lock()
	defer d.lock.Unlock()
	if !d.dispatching && len(d.due) > 0 || d.mode() == Polling && d.stopped == nil {
		return false
	}
	visited := d.seen != d.visits
	if d.attended, d.seen = false, d.visits; d.stopped != nil {
		return true
	}
	if !visited || d.awaited > 0 {
		d.handOver()
	} else if d.claimNap() {
		d.port.Wake()
	}
	return true
}
