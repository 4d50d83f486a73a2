package rpc

import (
	"context"
	"time"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// A helm decides which goroutine takes a node's events. Waking a goroutine costs more
// than a call does, and two that poll may share a core. So at most one steers, and it
// is whoever has to wait anyway:
//
//   - A caller steers until its reply comes. It never runs a handler.
//   - A worker steers, and runs the requests itself. It leaves the helm meanwhile, so
//     a handler that blocks keeps nothing from others.
//
// Whoever leaves the helm is expected back, unless its reputation makes it start a
// worker to relieve it. If nobody has come in time, the alarm starts one.
//
// Invariants, under the node's mu, which all methods in this file need:
//   - Nobody steers while requests wait.
//   - While nobody steers a running node, the alarm is set or is ringing.
type helm struct {
	events *progress.Queue
	// batch belongs to whoever steers. requests are those in it that have not started.
	batch    [64]progress.Event
	requests []progress.Event

	steered bool
	// pilot is the caller that steers, if one does.
	pilot *waiter
	// parked counts the callers that sleep, and woken those that have yet to notice
	// that they are done. The last of those sees to the helm.
	parked, woken int
	// relieving is set while a new worker has not run yet.
	relieving bool
	// glanced is set by a caller that polls now and then, and needs the processor.
	glanced bool

	// callers is the reputation that they share, and deserted is set while it is at
	// stake. They are late only if an event has had to wait.
	callers  reputation
	deserted bool

	alarm *alarm
	// alarms counts the times that it has found the helm empty.
	alarms int
	// alarmSet is when it was set last, since epoch.
	alarmSet time.Duration
	epoch    time.Time
}

// patience is the longest that the helm stays empty. The shortest is half of that.
const patience = 200 * time.Microsecond

// A waiter is something that a caller waits for.
type waiter struct {
	done, parked bool
	err          error
	wake         chan struct{}
}

// resolve ends the wait for w.
func (n *Node) resolve(w *waiter, err error) {
	w.done, w.err = true, err
	if w.parked {
		w.parked = false
		n.parked--
		n.woken++
		w.wake <- struct{}{}
	} else if w == n.pilot {
		n.events.Complete(progress.Event{ID: nudgeEvent})
	}
}

// await returns once w is done or ctx has ended.
func (n *Node) await(ctx context.Context, w *waiter) {
	if w.done {
		return
	}
	if n.deserted {
		n.deserted = false
		n.callers.judge(false)
	}
	for !w.done && ctx.Err() == nil {
		if n.steered || n.woken > 0 || len(n.requests) > 0 {
			n.park(ctx, w)
		} else {
			n.pilot = w
			n.steer(ctx, (*progress.Queue).Wait)
		}
	}
	if n.deserted = n.callers.trusted(); n.deserted {
		n.leave()
	} else {
		n.relieve()
	}
}

// leave starts a worker if the helm cannot stay empty.
func (n *Node) leave() {
	if len(n.requests) > 0 || n.parked > 0 && n.woken == 0 {
		n.relieve()
	}
}

func (n *Node) park(ctx context.Context, w *waiter) {
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	w.parked = true
	n.parked++
	n.leave()
	n.mu.Unlock()
	roused := true
	if expiry := ctx.Done(); expiry == nil {
		<-w.wake
	} else {
		select {
		case <-w.wake:
		case <-expiry:
			roused = false
		}
	}
	n.mu.Lock()
	if w.parked {
		w.parked = false
		n.parked--
		return
	}
	if n.woken--; !roused {
		<-w.wake
	}
}

// steer takes the helm for one batch of events, which it gets without mu.
func (n *Node) steer(ctx context.Context, get func(*progress.Queue, context.Context, []progress.Event) (int, error)) {
	n.steered = true
	n.mu.Unlock()
	count, err := get(n.events, ctx, n.batch[:])
	n.mu.Lock()
	n.steered, n.pilot = false, nil
	if err != nil && ctx.Err() == nil {
		n.stop(err)
	}
	n.sort(n.batch[:count])
	n.noteIdle()
	n.setAlarm()
}

// sort keeps a batch's requests, and deals with its other events.
func (n *Node) sort(batch []progress.Event) {
	kept := 0
	for i := range batch {
		switch ev := &batch[i]; {
		case ev.ID == requestEvent && len(ev.Data) >= headerSize:
			if kept != i {
				batch[kept] = *ev
			}
			kept++
		case ev.ID == replyEvent:
			n.replied(ev)
			n.ended++
		case ev.ID == receiptEvent:
			r, _ := receipts.Take(&wire.Message{Data: ev.Data}, nil)
			n.release(&n.peers[ev.Source], r)
			n.ended++
		case ev.ID >= departureEvent:
			n.lose(int(ev.ID-departureEvent), ev.Err)
		}
	}
	clear(batch[kept:])
	if n.halt.Load() == nil {
		n.requests = batch[:kept]
	}
}

// glance is for a caller that never waits, and takes mu itself. By polling now and
// then, it spares itself a worker that would spin beside it.
func (n *Node) glance() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.glanced = true; !n.steered && len(n.requests) == 0 {
		n.steer(context.Background(), func(q *progress.Queue, _ context.Context, events []progress.Event) (int, error) {
			return q.Poll(events), nil
		})
		n.leave()
	}
}

// relieve starts a worker, unless one is coming or somebody steers.
func (n *Node) relieve() {
	if !n.steered && !n.relieving {
		n.relieving = true
		go n.work()
	}
}

// work is a worker. It takes mu itself, and stays while nobody else sees to the helm.
func (n *Node) work() {
	n.mu.Lock()
	n.relieving = false
	for served := false; ; {
		for ; len(n.requests) > 0; served = true {
			n.serveNext()
		}
		spare := n.glanced && n.parked == 0 && n.events.Len() == 0
		if spare {
			n.glanced = false
		}
		if spare || n.steered || n.woken > 0 || n.halt.Load() != nil {
			break
		}
		if served || n.parked > 0 || n.callers.distrusted() {
			n.steer(n.ctx, (*progress.Queue).Wait)
		} else {
			n.steer(n.ctx, (*progress.Queue).Doze)
		}
		if n.ctx.Err() != nil {
			n.stop(context.Cause(n.ctx))
		}
		served = false
	}
	n.mu.Unlock()
}

// setAlarm makes sure that the alarm rings, but not soon.
func (n *Node) setAlarm() {
	if now := time.Since(n.epoch); now-n.alarmSet >= patience/2 && n.halt.Load() == nil {
		n.alarmSet = now
		n.alarm.set(patience)
	}
}

// ring answers the alarm, and takes mu itself.
func (n *Node) ring() {
	n.events.Poll(nil)
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.steered {
		if n.alarms++; n.deserted && n.events.Len() > 0 {
			n.callers.judge(true)
		}
		n.deserted = false
		n.glanced = false
		n.setAlarm()
		n.relieve()
	}
}
