package taskgraph

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/progress"
)

// A crew is the workers of a rank. A worker is busy, searching or idle. One idle
// worker listens for events, and the others sleep.
//
// No job is overlooked: whoever adds one then recruits an idle worker, unless one is
// searching, and a searcher that gives up counts as idle before it looks once more.
type crew struct {
	workers    []*worker
	goroutines sync.WaitGroup
	// idle and dismissed change under the lock.
	idle, searching atomic.Int32
	dismissed       atomic.Bool

	mu       sync.Mutex
	listener *worker
	sleepers []*worker
}

func (c *crew) hire(r *run, n int) {
	for i := range n {
		w := &worker{run: r, index: i, alarm: make(chan struct{}, 1), seen: make([]uint64, n)}
		w.task.worker = w
		c.workers = append(c.workers, w)
	}
}

func (c *crew) recruit() {
	if c.idle.Load() > 0 && c.searching.Load() == 0 {
		c.mu.Lock()
		c.rouseOne()
		c.mu.Unlock()
	}
}

// rouseOne has an idle worker search, and counts it as doing so at once. It leaves
// the listener for last.
func (c *crew) rouseOne() {
	if last := len(c.sleepers) - 1; last >= 0 {
		c.enlist() // Before the worker can end its search.
		c.sleepers[last].alarm <- struct{}{}
		c.sleepers = c.sleepers[:last]
	} else if c.listener != nil {
		c.enlist()
		c.listener.hush()
		c.listener = nil
	}
}

func (c *crew) enlist() {
	c.idle.Add(-1)
	c.searching.Add(1)
}

// rest has w be idle until there may be work, and then count as searching. It returns
// the events that woke it, or false once the run has ended.
func (c *crew) rest(w *worker) ([]progress.Event, bool) {
	c.mu.Lock()
	if c.dismissed.Load() {
		c.mu.Unlock()
		return nil, false
	}
	listens := c.listener == nil && w.run.size > 1
	if !listens {
		c.sleepers = append(c.sleepers, w)
	} else if c.listener = w; w.listening == nil || w.listening.Err() != nil {
		w.listening, w.hush = context.WithCancel(context.Background())
	}
	last := int(c.idle.Add(1)) == len(c.workers)
	if last && w.run.idle() {
		c.rouseAll()
	}
	c.mu.Unlock()
	if !last && slices.ContainsFunc(c.workers, func(other *worker) bool { return other.pending() > 0 }) {
		c.recruit()
	}
	if !listens {
		<-w.alarm
		return nil, true
	}
	return c.listen(w), true
}

// listen waits for events, or to be roused.
func (c *crew) listen(w *worker) []progress.Event {
	events := w.heard[:]
	n, err := w.run.queue.Wait(w.listening, events)
	c.mu.Lock()
	roused := c.listener != w
	if !roused {
		c.listener = nil
		c.enlist()
	}
	c.mu.Unlock()
	if err != nil && !roused {
		w.run.abandon(err)
	}
	return events[:n]
}

// dismiss has each worker leave once it has nothing to do.
func (c *crew) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rouseAll()
}

// rouseAll is dismiss, for a holder of the lock.
func (c *crew) rouseAll() {
	c.dismissed.Store(true)
	for range c.workers {
		c.rouseOne()
	}
}

// work runs the workers until they are dismissed.
func (c *crew) work() {
	for _, w := range c.workers {
		c.goroutines.Go(w.work)
	}
	c.goroutines.Wait()
	c.dismissed.Store(false)
}
