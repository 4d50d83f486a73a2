package mpi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/progress"
)

// A Callback continues requests that have all completed. It gets their statuses,
// which are valid until it returns, and their joined errors. The error that it
// returns is reported by its group, so one that does not handle err returns it.
//
// It may communicate, and attach further callbacks. A panic in it fails the job.
type Callback func(statuses []Status, err error) error

// ContinuationOptions say who runs a group's callbacks.
type ContinuationOptions struct {
	// PollOnly has them run only in the group's Test and Wait, one at a time, which
	// costs least. Otherwise each runs on a goroutine of its own, and may block.
	PollOnly bool
	// MaxPoll, if positive, is the most that one Test runs.
	MaxPoll int
}

// Continuations is a group of callbacks. It is complete while none is outstanding,
// and can be used again. It needs no freeing.
type Continuations struct {
	comm    *Comm
	options ContinuationOptions
	// to takes the requests' events. It is queue in a poll-only group. Others only poll that.
	to    progress.Completion
	queue *progress.Queue

	lock spin.Lock
	// all is indexed by the high half of an event's id. Those not in free are
	// outstanding.
	all, free []*continuation
	errs      []error
	// fresh holds what was attached to a poll-only group since its last poll, which
	// hands it to the engine in one go. Nothing is, while awaited is set.
	fresh   attachments
	awaited bool
	// watchers are resolved when the group is next complete.
	watchers []progress.Promise

	// polling is held while a poll-only group's callbacks run, and guards the batch.
	polling sync.Mutex
	events  [pollBatch]progress.Event
	ended   [pollBatch]*continuation
	used    int
	spare   attachments
}

// attachments are requests, and the ids of their events.
type attachments struct {
	requests []Request
	ids      []uint64
}

const (
	pollBatch = 32
	// mostErrors bounds those that a group keeps until it reports them.
	mostErrors = 64
)

// A continuation is a callback that is outstanding. Its group's lock guards it
// until left is zero.
type continuation struct {
	index    int
	callback Callback
	statuses []Status
	left     int
	err      error
}

// NewContinuations returns an empty group, for requests of any of the rank's
// communicators. Its Wait obeys c's context.
func (c *Comm) NewContinuations(o ContinuationOptions) (*Continuations, error) {
	if err := c.unusable(); err != nil {
		return nil, c.fault("NewContinuations", err)
	}
	g := &Continuations{comm: c, options: o, queue: c.direct.Engine().NewQueue()}
	if g.to = (*spawner)(g); o.PollOnly {
		g.to = g.queue
	}
	return g, nil
}

// Attach has f run exactly once, when all the requests have completed or failed:
// never inside Attach, nor inside another callback, unless that tests or waits for f's
// poll-only group from outside it. It consumes the requests, which can still be
// cancelled. A nil f only passes their errors on.
//
//go:noinline
func (g *Continuations) Attach(f Callback, reqs ...Request) {
	g.lock.Lock()
	var c *continuation
	if n := len(g.free) - 1; n >= 0 {
		c, g.free = g.free[n], g.free[:n]
	} else {
		c = &continuation{index: len(g.all)}
		g.all = append(g.all, c)
	}
	c.callback, c.left = f, max(len(reqs), 1)
	if len(c.statuses) != len(reqs) {
		c.statuses = slices.Grow(c.statuses[:0], len(reqs))[:len(reqs)]
	}
	id := uint64(c.index) << 32
	if len(reqs) == 0 {
		reqs = []Request{{}}
	}
	if !g.options.PollOnly || g.awaited {
		g.lock.Unlock()
		for i, r := range reqs {
			progress.Request(r).Notify(g.to, id|uint64(i))
		}
		return
	}
	for i, r := range reqs {
		g.fresh.requests, g.fresh.ids = append(g.fresh.requests, r), append(g.fresh.ids, id|uint64(i))
	}
	g.lock.Unlock()
}

// flush hands the fresh requests to the engine, and says whether the caller, who holds
// polling, is about to block.
func (g *Continuations) flush(await bool) {
	g.lock.Lock()
	fresh := g.fresh
	g.fresh, g.awaited = g.spare, await
	g.lock.Unlock()
	progress.NotifyAll(fresh.requests, g.to, fresh.ids)
	g.spare = attachments{fresh.requests[:0], fresh.ids[:0]}
}

// note records an event, and returns its continuation if that is now due.
func (g *Continuations) note(ev *progress.Event) *continuation {
	c := g.all[ev.ID>>32]
	if i := int(uint32(ev.ID)); i < len(c.statuses) {
		c.statuses[i] = Status(ev.Status)
	}
	if ev.Err != nil {
		c.err = join(c.err, ev.Err)
	}
	if c.left--; c.left > 0 {
		return nil
	}
	return c
}

func join(a, b error) error {
	if a == nil {
		return b
	}
	return errors.Join(a, b)
}

// run calls the callbacks that are due, and retires them. After a panic the job has
// failed, and the rest still run.
func (g *Continuations) run(due []*continuation) {
	engine, next := g.comm.direct.Engine(), 0
	defer func() {
		if next > 0 && due[next-1].left < 0 {
			due[next-1].err = context.Cause(engine.Context())
		}
		if next < len(due) {
			g.run(due[next:])
		}
		g.retire(due[:next])
	}()
	engine.Guard(func() {
		for next < len(due) {
			c := due[next]
			if next++; c.callback != nil {
				c.left = -1 // Until it returns.
				c.err, c.left = c.callback(c.statuses, c.err), 0
			}
		}
	})
}

func (g *Continuations) retire(ended []*continuation) {
	g.lock.Lock()
	for _, c := range ended {
		if c.err != nil && len(g.errs) < mostErrors {
			g.errs = append(g.errs, c.err)
		}
		c.callback, c.err = nil, nil
	}
	g.free = append(g.free, ended...)
	var watchers []progress.Promise
	var err error
	if len(g.watchers) > 0 && len(g.free) == len(g.all) {
		watchers, g.watchers, err = g.watchers, nil, g.takeErrors()
	}
	g.lock.Unlock()
	for _, p := range watchers {
		p.Resolve(progress.Status{}, err)
	}
}

func (g *Continuations) takeErrors() error {
	err := errors.Join(g.errs...)
	g.errs = nil
	return err
}

// A spawner is a group that gives each callback a goroutine.
type spawner Continuations

func (s *spawner) Complete(ev progress.Event) {
	g := (*Continuations)(s)
	g.lock.Lock()
	c := g.note(&ev)
	g.lock.Unlock()
	if c != nil {
		go g.run([]*continuation{c})
	}
}

// consume runs the callbacks that the batch's first n events make due, and returns
// how many. The caller holds polling.
func (g *Continuations) consume(n int) int {
	due := g.ended[:0]
	g.used = max(g.used, n)
	g.lock.Lock()
	g.awaited = false
	for i := range g.events[:n] {
		if c := g.note(&g.events[i]); c != nil {
			due = append(due, c)
		}
	}
	g.lock.Unlock()
	if len(due) > 0 {
		g.run(due)
	}
	return len(due)
}

// outcome reports whether the group is complete, and then takes its errors.
func (g *Continuations) outcome() (bool, error) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if len(g.free) < len(g.all) {
		return false, nil
	}
	return true, g.takeErrors()
}

// Test makes progress without blocking, and runs the callbacks of a poll-only group
// that are due, unless one is running. If the group is complete, it reports true, and
// the errors that callbacks have returned since the last report, up to 64.
func (g *Continuations) Test() (bool, error) {
	switch {
	case !g.options.PollOnly:
		if !g.comm.direct.Device().Progress() {
			g.queue.Poll(nil) // The requests may be on any device.
		}
	case g.polling.TryLock():
		g.poll()
	}
	return g.outcome()
}

// poll runs no more than was due when it began: callbacks can make each other due.
func (g *Continuations) poll() {
	defer g.endPoll()
	g.flush(false)
	g.queue.Poll(nil)
	events, callbacks := g.queue.Len(), g.options.MaxPoll
	if callbacks <= 0 {
		callbacks = events
	}
	for events > 0 && callbacks > 0 {
		n := g.queue.Poll(g.events[:min(events, callbacks, pollBatch)])
		events, callbacks = events-n, callbacks-g.consume(n)
	}
}

// endPoll lets go of the buffers that the batch names.
func (g *Continuations) endPoll() {
	clear(g.events[:g.used])
	g.used = 0
	g.polling.Unlock()
}

// Wait is Test, but blocks until the group is complete. A callback must not wait for
// its own group. If the context ends first, the callbacks stay attached.
func (g *Continuations) Wait() error {
	ctx := g.comm.direct.Context()
	if !g.options.PollOnly {
		_, err := g.Request().Wait()
		return err
	}
	g.polling.Lock()
	defer g.endPoll()
	defer g.comm.shared.meter.Begin("NewContinuations").End(meter.Outcome{})
	for {
		if complete, err := g.outcome(); complete {
			return err
		}
		g.flush(true)
		n, err := g.queue.Wait(ctx, g.events[:])
		switch {
		case err == nil:
			g.consume(n)
		case ctx.Err() != nil:
			return err
		default: // The engine has stopped, and requests that are not its own are ending.
			time.Sleep(time.Millisecond)
		}
	}
}

// Request returns one that completes as Wait would return, so that a group can be
// waited for with others, or continued itself. It runs no poll-only callbacks.
func (g *Continuations) Request() Request {
	call, watcher := g.comm.shared.meter.Begin("NewContinuations"), make(chan progress.Promise, 1)
	r, p := g.comm.direct.Promise(func() { g.unwatch(<-watcher) })
	g.lock.Lock()
	complete := len(g.free) == len(g.all)
	var err error
	if complete {
		err = g.takeErrors()
	} else {
		g.watchers = append(g.watchers, p)
	}
	g.lock.Unlock()
	if watcher <- p; complete {
		p.Resolve(progress.Status{}, err)
	}
	return charged(call, g.comm.request("NewContinuations", r), meter.Outcome{})
}

// unwatch cancels a watcher, unless it is being given the group's errors.
func (g *Continuations) unwatch(p progress.Promise) {
	g.lock.Lock()
	i := slices.Index(g.watchers, p)
	if i >= 0 {
		g.watchers = slices.Delete(g.watchers, i, i+1)
	}
	g.lock.Unlock()
	if i >= 0 {
		err := firstOf(g.comm.direct.Context().Err(), context.Canceled)
		p.Resolve(progress.Status{}, g.comm.fault("wait for continuations", err))
	}
}
