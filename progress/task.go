package progress

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
)

// A starter decides who runs an engine's tasks: the ops from [Channel.Go]. A goroutine
// costs more than a short task, and gains nothing for a caller that waits at once. So
// while callers do, the latest task is left for its waiter. Any other wait starts it,
// and at the latest a background goroutine does, after a nap.
type starter struct {
	// unstarted is that task. Whoever takes it out runs it.
	unstarted atomic.Pointer[op]
	// posted is when the latest task was, until its caller is back.
	posted atomic.Int64
	// gain is the time that leaving all tasks would have saved lately. Concurrent
	// callers may lose each other's part of it.
	gain atomic.Int64
}

const (
	// handOverTime is what it costs to pass work to a goroutine and hear back.
	handOverTime = 2 * time.Microsecond
	// Tasks are left from leastGain on. mostGain bounds how long callers can compute
	// before that ends.
	leastGain, mostGain = 8 * handOverTime, 24 * handOverTime
)

// Go returns a request for the result of f, which runs on a goroutine of its own or,
// if the caller tends to wait at once, within [Request.Wait]. Waiting for it leaves
// progress to f. Cancel is as for [Channel.Promise], but f has to watch the context itself.
func (c *Channel) Go(f func() (Status, error), cancel func()) Request {
	t, e := c.dev.newTask(), c.engine
	r := c.foreign(t, cancel)
	t.work = f
	if e.starter.callerBack(); e.starter.gain.Load() < int64(leastGain) || !c.dev.leaveUnstarted(t) {
		e.startTask()
		t.start()
	}
	e.starter.posted.Store(int64(proc.Now()))
	return r
}

// callerBack notes that the caller of the latest task has come to wait, or to post.
func (s *starter) callerBack() {
	if posted := s.posted.Swap(0); posted != 0 {
		gain := time.Duration(s.gain.Load()) + handOverTime - (proc.Now() - time.Duration(posted))
		s.gain.Store(int64(min(max(gain, -longestNap), mostGain)))
	}
}

// leaveUnstarted makes t the unstarted task, unless no nap would end for it.
func (d *device) leaveUnstarted(t *op) bool {
	d.lock.Lock()
	wake := d.claimNap()
	left := !d.unattended && d.stopped == nil && d.mode() != Manual && d.engine.starter.unstarted.CompareAndSwap(nil, t)
	d.noteActivity()
	if d.lock.Unlock(); wake {
		d.port.Wake()
	}
	return left
}

// startTask starts the unstarted task, if there is one.
func (e *Engine) startTask() {
	if s := &e.starter; s.unstarted.Load() != nil {
		s.start()
	}
}

func (s *starter) start() {
	if t := s.unstarted.Swap(nil); t != nil {
		t.start()
	}
}

// join is how a wait begins for the request of a task.
func (r Request) join() {
	s := &r.op.dev.engine.starter
	s.callerBack()
	if t := s.unstarted.Load(); t == r.op && r.Pending() && s.unstarted.CompareAndSwap(t, nil) {
		t.run()
	}
}

func (o *op) start() {
	e := o.dev.engine
	e.queued.Add(1)
	go func() {
		e.queued.Add(-1)
		growStack(0)
		o.run()
	}()
}

func (o *op) run() {
	e, f, p := o.dev.engine, o.work, Promise{Request{o, o.use()}}
	o.work = nil
	defer func() {
		if p.request.Pending() { // f has not returned, and so has failed the job.
			p.Resolve(Status{}, context.Cause(e.ctx))
		}
	}()
	e.Guard(func() { p.Resolve(f()) })
}

// growStack gives a new goroutine the stack of a typical task in one move, while there
// are no frames to adjust. Growing on demand takes longer than a short collective.
//
//go:noinline
func growStack(i int) byte {
	var frame [5 << 10]byte
	return frame[i]
}
