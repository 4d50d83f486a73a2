package progress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// A Queue is a [Completion] that keeps events, in order, for any number of
// consumers. It grows as needed; arrivals are bounded by flow control.
type Queue struct {
	engine *Engine
	// least is how many events make it ready.
	least int
	// source is the device that fed it last, which its consumers poll most.
	source atomic.Pointer[device]
	// misses counts the polls that found nothing. Consumers may lose each other's counts.
	misses uint32
	// selfishUntil is a time of [proc.Now]; see makeWay.
	selfishUntil atomic.Int64

	lock spin.Lock
	// entries[head:] wait. length is their number, for reading without the lock.
	entries  []entry
	head     int
	length   uint32
	sleepers []*sleeper
}

// NewQueue returns an empty queue.
func (e *Engine) NewQueue() *Queue {
	q := new(Queue)
	q.init(e, 1)
	return q
}

func (q *Queue) init(e *Engine, least int) {
	q.engine, q.least = e, least
	q.source.Store(e.devices[0])
}

// Len returns the number of events that wait.
func (q *Queue) Len() int { return int(atomic.LoadUint32(&q.length)) }

func (q *Queue) ready() bool { return q.Len() >= q.least }

// Complete adds an event.
func (q *Queue) Complete(ev Event) {
	q.lock.Lock()
	inlet{entries: &q.entries}.add().Event = ev
	q.unlock()
}

func (q *Queue) filled(from *device) {
	if q.source.Load() != from {
		q.source.Store(from)
	}
	q.unlock()
}

// unlock publishes the length, and wakes a sleeper if there is enough for one.
// That one wakes the next, when it has taken its events or given up.
func (q *Queue) unlock() {
	spin.StoreRelease(&q.length, uint32(len(q.entries)-q.head))
	for len(q.sleepers) > 0 && q.ready() {
		last := len(q.sleepers) - 1
		s := q.sleepers[last]
		if q.sleepers = q.sleepers[:last]; s.rouse(q.engine) {
			break
		}
	}
	q.lock.Unlock()
}

// take moves the oldest events to events, if the queue is ready.
func (q *Queue) take(events []Event) (n int) {
	if !q.ready() {
		return 0
	}
	var few [4]debt
	debts := few[:0]
	q.lock.Lock()
	if waiting := q.entries[q.head:]; len(waiting) >= q.least {
		n = min(len(events), len(waiting))
		for i := range waiting[:n] {
			en := &waiting[i]
			events[i] = en.Event
			if en.link != nil && (len(debts) == 0 || !debts[len(debts)-1].merge(&en.debt)) {
				debts = append(debts, en.debt)
			}
		}
		clear(waiting[:n])
		if q.head += n; 2*q.head >= len(q.entries) {
			q.entries, q.head = shed(q.entries, q.head), 0
		}
	}
	q.unlock()
	for i := range debts {
		d := debts[i].link.dev
		d.lock.Lock()
		debts[i].pay()
		d.lock.Unlock()
	}
	return n
}

// shed removes the first n entries, which are zero. It lets go of an empty array
// that a burst has left large.
func shed(entries []entry, n int) []entry {
	const keep = 4096
	switch {
	case n < len(entries):
		return slices.Delete(entries, 0, n)
	case cap(entries) > keep:
		return nil
	}
	return entries[:0]
}

// Poll moves the oldest events to events, and returns how many. If there are none
// it makes progress first. It never blocks.
func (q *Queue) Poll(events []Event) int {
	if !q.ready() {
		q.source.Load().glance()
		misses := atomic.LoadUint32(&q.misses) + 1
		if spin.StoreRelease(&q.misses, misses); misses%farPolls == 0 {
			q.engine.pollManual()
		}
	}
	return q.take(events)
}

// farPolls is how many polls in vain it takes to try all devices that have nobody else.
// A queue does not know which will feed it next.
const farPolls = 32

// pollManual serves the manual devices that [Engine.pollOthers] leaves out.
func (e *Engine) pollManual() {
	for _, d := range e.allDevices()[len(e.devices):] {
		if d.mode() == Manual {
			d.poll(false)
		}
	}
}

// Wait is Poll, but waits for an event. It fails if ctx ends, or if the job has
// failed or the rank has closed, but only once the queue is empty. By then every
// operation of the engine's own has been reported.
func (q *Queue) Wait(ctx context.Context, events []Event) (int, error) {
	return q.wait(ctx, events, true)
}

// Doze is Wait for a consumer that expects nothing soon. It polls once and sleeps,
// so it takes no processor from goroutines that compute, but wakes more slowly.
func (q *Queue) Doze(ctx context.Context, events []Event) (int, error) {
	return q.wait(ctx, events, false)
}

func (q *Queue) wait(ctx context.Context, events []Event, spins bool) (int, error) {
	e := q.engine
	if len(events) == 0 {
		return 0, localCause(fmt.Errorf("%w: no room for events", ErrArgument)).in(e.rank, "wait for events")
	}
	var p pacer
	polite := !e.sharesProcessors // Otherwise the pacer yields.
	for {
		if n := q.take(events); n > 0 {
			return n, nil
		}
		d := q.source.Load()
		result := d.poll(false)
		if q.ready() {
			continue
		}
		pace := park
		if spins {
			pace = p.after(d, result)
		}
		switch pace {
		case keepPolling:
			continue
		case lookAround:
			if e.pollOthers(d); polite && result == pollIdle {
				polite = false
				q.makeWay()
			}
		case park:
			q.sleep(ctx.Done())
			p = pacer{}
		}
		if why := e.interruption(ctx); why != nil && !q.ready() {
			return 0, why.in(e.rank, "wait for events")
		}
	}
}

// makeWay yields to goroutines that the consumer's last events have woken, which
// would otherwise wait behind it on its processor. Yielding to ones that compute costs
// whole time slices, so after a long absence it is not tried for much longer.
func (q *Queue) makeWay() {
	const long, abstinence = time.Millisecond, 32
	now := proc.Now()
	if int64(now) < q.selfishUntil.Load() || !proc.OthersRunnable() {
		return
	}
	q.engine.yield()
	if away := proc.Now() - now; away > long {
		q.selfishUntil.Store(int64(now + abstinence*away))
	}
}

// interruption returns why a wait for something that may never come must end, or nil.
func (e *Engine) interruption(ctx context.Context) *cause {
	select {
	case <-e.stopped:
		return e.halted()
	default:
		return ended(ctx)
	}
}

// sleep parks the caller until the queue may be ready. Any device may feed it, so
// all are left to their background goroutines.
func (q *Queue) sleep(expiry <-chan struct{}) {
	e, s := q.engine, sleepers.Get().(*sleeper)
	var left []*device
	e.eachDevice(func(d *device) {
		d.entrust()
		d.handOver()
		left = append(left, d)
	})
	q.lock.Lock()
	q.sleepers = append(q.sleepers, s)
	q.unlock()
	e.sleeps.Add(1)
	summons, w := e.hearing.attend(0, nil)
	s.park(expiry, summons, e.stopped)
	e.hearing.dismiss(w)
	q.lock.Lock()
	q.sleepers = slices.DeleteFunc(q.sleepers, func(other *sleeper) bool { return other == s })
	q.lock.Unlock()
	s.retire()
	for _, d := range left {
		d.lock.Lock()
		d.reclaim()
		d.lock.Unlock()
	}
}

// A Sync is a [Completion] that is ready after a fixed number of events, from any
// producers. Reporting them re-arms it, and further ones count for the next time.
type Sync struct{ queue Queue }

// NewSync returns a synchronizer for n events, and for one if n is less.
func (e *Engine) NewSync(n int) *Sync {
	s := new(Sync)
	s.queue.init(e, max(n, 1))
	return s
}

// Complete adds an event.
func (s *Sync) Complete(ev Event) { s.queue.Complete(ev) }

// Test makes progress without blocking. If s is ready, it returns the events.
func (s *Sync) Test() ([]Event, bool) {
	q := &s.queue
	if q.Poll(nil); !q.ready() {
		return nil, false
	}
	events := make([]Event, q.least)
	n := q.take(events)
	return events[:n], n > 0
}

// Wait blocks until s is ready, and returns the events and their joined errors.
// Otherwise it fails as [Queue.Wait] does.
func (s *Sync) Wait(ctx context.Context) ([]Event, error) {
	events := make([]Event, s.queue.least)
	n, err := s.queue.Wait(ctx, events)
	for i := range events[:n] {
		if events[i].Err != nil {
			err = errors.Join(err, events[i].Err)
		}
	}
	return events[:n], err
}
