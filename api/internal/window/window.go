// Package window is one-sided access to the memory of a channel's members, in bytes.
//
// An access takes the first of three ways that is open:
//
//   - Memory that this process can address is copied, or changed by the processor's
//     atomic instructions.
//   - The engine puts, gets, and does the two atomic operations that adapters have.
//   - A command asks the target's handler, which uses those same instructions, and
//     keeps the lock. One member's commands take effect in their order. A reply is a
//     matched message, so a wait for it ends if the target fails or closes.
//
// Callers check ranks and ranges. A target checks again.
package window

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/progress"
)

// A Window is one member's end.
type Window struct {
	engine *progress.Engine
	ch     *progress.Channel
	memory *progress.Memory
	server server
	// Keys holds each member's key. The caller sets it before the first access.
	Keys []progress.Key
	// targets are made on first use.
	targets []atomic.Pointer[Target]
}

// Open exposes buf on a channel that has no other use for its handlers and messages.
func Open(e *progress.Engine, ch *progress.Channel, buf []byte) (*Window, error) {
	access := progress.Read | progress.Write
	if aligned(buf, 8) {
		access |= progress.Atomic
	}
	memory, err := e.Register(buf, access)
	if err != nil {
		return nil, err
	}
	g := ch.Group()
	w := &Window{engine: e, ch: ch, memory: memory, targets: make([]atomic.Pointer[Target], len(g.Members))}
	w.server = server{engine: e, ch: ch, buf: buf, origins: map[int]*origin{}}
	w.targets[g.Rank].Store(&Target{w: w, rank: g.Rank, Mapped: buf})
	if err := ch.Handle(handler, progress.Handler(w.server.arrive)); err != nil {
		return nil, errors.Join(err, memory.Deregister())
	}
	return w, nil
}

// Key returns the caller's own key.
func (w *Window) Key() progress.Key { return w.memory.Key() }

// Close ends the others' access, unless they have the memory mapped.
func (w *Window) Close() error {
	err := errors.Join(w.ch.Handle(handler, nil), w.memory.Deregister())
	w.Stop()
	return err
}

// Stop returns once no command will touch the memory again. Some may have arrived that
// the engine has yet to pass on, even if that has closed.
func (w *Window) Stop() { w.server.stop() }

// Disown is [progress.Memory.Disown].
func (w *Window) Disown() { w.memory.Disown() }

// A Target is a member's memory as another sees it.
type Target struct {
	w    *Window
	rank int
	// Mapped is the memory itself, or nil.
	Mapped []byte
	// busy is set while there is something to flush.
	busy atomic.Bool

	// mu is held while a flush waits for transfers, so that they cannot starve it.
	mu sync.Mutex
	// pending counts the transfers whose events are still to be taken from done.
	// failure is the first error among those taken since the last flush.
	pending int
	done    *progress.Queue
	failure error
	// sent counts commands, of which the first settled have taken effect. owed is the
	// count up to the last that has no reply.
	sent, settled, owed int
	// held counts the locks held, shared and exclusive.
	held [2]int
}

// Known returns a member's target if it has been used, and otherwise nil.
func (w *Window) Known(rank int) *Target { return w.targets[rank].Load() }

// Target returns a member's target. The first time, that may take a round trip.
func (w *Window) Target(rank int) (t *Target, err error) {
	if t = w.Known(rank); t != nil {
		return t, nil
	}
	t = &Target{w: w, rank: rank}
	if e := w.engine; e.Host(int(w.ch.Group().Members[rank])) == e.Host(e.Rank()) {
		if t.Mapped, err = w.ch.Map(rank, w.Keys[rank]); err != nil {
			return nil, err
		}
	}
	w.targets[rank].CompareAndSwap(nil, t)
	return w.Known(rank), nil
}

func (t *Target) at(offset int) progress.Remote {
	return progress.Remote{Rank: t.rank, Key: t.w.Keys[t.rank], Offset: offset}
}

// Put starts a copy of src to the target.
func (t *Target) Put(src []byte, offset int) error {
	if t.Mapped != nil {
		quick.CopyInPieces(t.Mapped[offset:], src)
		fence()
		return nil
	}
	return t.transfer((*progress.Channel).Put, src, offset)
}

// Get starts to fill dst from the target.
func (t *Target) Get(dst []byte, offset int) error {
	switch {
	case t.Mapped == nil:
		return t.transfer((*progress.Channel).Get, dst, offset)
	case len(dst) <= quick.Piece:
		quick.Copy(dst, t.Mapped[offset:][:len(dst)])
	default:
		quick.CopyInPieces(dst, t.Mapped[offset:][:len(dst)])
	}
	return nil
}

// mostPending bounds what a target has in flight, of transfers and of commands.
const mostPending = 256

type post = func(*progress.Channel, []byte, progress.Remote, progress.PostOptions) (progress.Outcome, error)

func (t *Target) transfer(post post, buf []byte, offset int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done == nil {
		t.done = t.w.engine.NewQueue()
	}
	t.drain(mostPending - 1)
	outcome, err := post(t.w.ch, buf, t.at(offset), progress.PostOptions{Completion: t.done, Queue: true})
	if outcome == progress.Posted {
		t.pending++
		t.busy.Store(true)
	}
	return err
}

// drain waits until at most so many transfers are pending.
func (t *Target) drain(most int) {
	for t.pending > most {
		var events [8]progress.Event
		n, err := t.done.Wait(context.Background(), events[:])
		if t.pending -= n; err != nil { // The engine has stopped, and let go of all buffers.
			t.pending = 0
		}
		for i := 0; i < n && err == nil; i++ {
			err = events[i].Err
		}
		if t.failure == nil {
			t.failure = err
		}
	}
}

// Idle reports whether there is nothing to flush. Access to mapped memory is complete
// when its call returns.
func (t *Target) Idle() bool { return !t.busy.Load() }

// Flush waits until the accesses that have started are complete.
func (t *Target) Flush() error {
	if t.Idle() {
		return nil
	}
	return t.finishFlush(t.startFlush())
}

// FlushAll flushes all targets, in one round trip.
func (w *Window) FlushAll() (err error) {
	var replies []*reply
	for i := range w.targets {
		if t := w.Known(i); t != nil && !t.Idle() {
			replies = append(replies, t.startFlush())
		}
	}
	for _, r := range replies {
		if failure := r.from.finishFlush(r); err == nil {
			err = failure
		}
	}
	return err
}

// startFlush asks for a reply behind the commands that have none, if there are any.
func (t *Target) startFlush() *reply {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owed <= t.settled {
		return &reply{from: t}
	}
	return t.ask(command{verb: verbEcho}, nil)
}

func (t *Target) finishFlush(r *reply) error {
	_, err := r.wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.drain(0); err == nil {
		err = t.failure
	}
	t.failure = nil
	t.busy.Store(t.owed > t.settled)
	return err
}

// fence makes the caller's stores visible before its later loads.
func fence() {
	var word atomic.Uint32
	word.Swap(0)
}
