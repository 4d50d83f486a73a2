package progress

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A watch is all that must hear of an op's completion. Its device's lock
// guards it.
type watch struct {
	sleepers []*sleeper
	done     chan struct{}
	// unhook stops the watch on a context.
	unhook func() bool
	// awaited is set once a caller has stopped polling for the op.
	awaited bool
	// deserted is set once a receive was found to have no source left.
	deserted bool
}

// A sleeper is a parked goroutine. Whoever sets woken sends the one wake-up.
type sleeper struct {
	woken atomic.Bool
	wake  chan *Engine
}

var (
	watches  = sync.Pool{New: func() any { return new(watch) }}
	sleepers = sync.Pool{New: func() any { return &sleeper{wake: make(chan *Engine, 1)} }}
)

func (o *op) watched() *watch {
	if o.watch == nil {
		o.rare, o.watch = true, watches.Get().(*watch)
	}
	return o.watch
}

// awaited returns the watch of an op that a caller leaves to the background.
func (o *op) awaited() *watch {
	w := o.watched()
	if !w.awaited && !o.task {
		w.awaited = true
		o.dev.entrust()
	}
	return w
}

// fire finishes o and tells its watchers. Sleepers come first: one that sees o
// finished may assume that the watch has let go of it.
func (w *watch) fire(o *op) {
	dev := o.dev
	if w.awaited {
		dev.reclaim()
	}
	for _, s := range w.sleepers {
		s.rouse(dev.engine)
	}
	o.finish()
	if w.done != nil {
		close(w.done)
		dev.signalled = true
	}
	if w.unhook != nil {
		w.unhook()
	}
	clear(w.sleepers)
	*w = watch{sleepers: w.sleepers[:0]}
	watches.Put(w)
}

// sleep parks the caller until one of n requests completes, expiry is closed, or a
// hearing begins. The background goroutines make progress meanwhile.
func (e *Engine) sleep(n int, request func(int) Request, expiry <-chan struct{}) {
	e.startTask()
	s := sleepers.Get().(*sleeper)
	if !s.enlist(n, request) {
		expiry = closedChannel
	}
	e.sleeps.Add(1)
	summons, w := e.hearing.attend(n, request)
	s.park(expiry, summons, nil)
	e.hearing.dismiss(w)
	for i := range n {
		s.leave(request(i))
	}
	s.retire()
}

// rouse wakes s, and reports false if it is awake.
func (s *sleeper) rouse(e *Engine) bool {
	if s.woken.Swap(true) {
		return false
	}
	e.queued.Add(1)
	s.wake <- e
	return true
}

// park blocks until s is roused or a channel is closed. Then s is awake.
func (s *sleeper) park(expiry, summons, stopped <-chan struct{}) {
	var waker *Engine
	select {
	case waker = <-s.wake:
	case <-expiry:
	case <-summons:
	case <-stopped:
	}
	if waker == nil && s.woken.Swap(true) {
		waker = <-s.wake
	}
	if waker != nil {
		waker.queued.Add(-1)
	}
}

// retire recycles a sleeper that nobody can find any more.
func (s *sleeper) retire() {
	s.woken.Store(false)
	sleepers.Put(s)
}

// enlist adds s to the watch of each request. It reports false at the first
// that has completed.
func (s *sleeper) enlist(n int, request func(int) Request) bool {
	var last *device
	for i := range n {
		r := request(i)
		if r.op == nil {
			continue
		}
		d := r.lock()
		if d == nil {
			return false
		}
		w := r.op.awaited()
		w.sleepers = append(w.sleepers, s)
		if d != last && !r.op.task {
			d.handOver()
			last = d
		}
		d.lock.Unlock()
	}
	return true
}

func (s *sleeper) leave(r Request) {
	if d := r.lock(); d != nil {
		if w := r.op.watch; w != nil {
			w.sleepers = slices.DeleteFunc(w.sleepers, func(other *sleeper) bool { return other == s })
		}
		d.lock.Unlock()
	}
}
