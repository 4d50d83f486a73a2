package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/internal/quiet"
	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
	"github.com/gompi/gompi/progress"
)

// A Node is one rank's end of a set of functions. All its methods are safe from any
// goroutine. Start, Quiesce and Close are collectives, which must not overlap, and
// which handlers cannot call.
type Node struct {
	parent *mpi.Comm
	rank   int
	codec  value.Codec
	peers  []peer
	window int64
	// recorded is set if calls and handlers are spans, for a profile or a trace.
	recorded bool
	// halt is why calls cannot start, or nil while the node runs.
	halt atomic.Pointer[error]

	// collective is held by a collective. Start sets the fields below it.
	collective sync.Mutex
	comm       *mpi.Comm
	// channel is comm's, and watcher a view of it that ends with ctx.
	channel *progress.Channel
	watcher progress.Channel
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// dismantled is set once all that has been given up.
	dismantled bool

	// begun counts the messages that this rank has sent; see package quiet.
	begun atomic.Uint64

	mu sync.Mutex
	helm
	functions map[functionID]*function
	// names are those of the functions that this rank may call.
	names map[functionID]string
	// slots holds the calls that await replies. Slot oneWay is never used.
	slots     []*call
	freeSlots []uint32
	// ended counts the messages that it has dealt with, and running the handlers.
	ended   uint64
	running int
	// idle, if not nil, is closed once no event waits and no request runs.
	idle chan struct{}
	// failures have not been reported yet.
	failures failures
}

// New returns a node for the ranks of c, and sends nothing. Register functions on it,
// then start it.
func New(c *mpi.Comm) *Node {
	n := &Node{
		parent: c, rank: c.Rank(), codec: value.CodecOf(c), peers: make([]peer, c.Size()), recorded: c.Recorded(),
		window:    windowFor(c.Size()),
		functions: map[functionID]*function{}, names: map[functionID]string{}, slots: []*call{oneWay: nil},
	}
	n.halt.Store(&errNotStarted)
	return n
}

// Start serves calls from now on. It is a collective of the communicator too, and
// returns once every rank's functions can be called. If it fails, it does on all.
func (n *Node) Start() error {
	return n.collectively("start remote calls", func() (err error) {
		if n.comm != nil {
			return fmt.Errorf("%w: the node has been started before", mpi.ErrArgument)
		}
		if n.comm, err = n.parent.Dup(); err != nil {
			return err
		}
		n.comm.SetLabel("rpc")
		n.ctx, n.cancel = context.WithCancelCause(n.comm.Context())
		n.channel = n.comm.Channel()
		n.watcher, n.events = n.channel.WithContext(n.ctx), n.channel.Engine().NewQueue()
		alarm, err := newAlarm(n.ring)
		err = errors.Join(err, n.handle(n.events))

		n.mu.Lock()
		n.noteFailure(err)
		mine := n.takeFailures()
		n.mu.Unlock()
		all, err := mpi.AllreduceOne(n.comm, mine.count, mpi.Sum)
		if err = cmp.Or(err, mine.report(all)); err != nil {
			if alarm != nil {
				alarm.close()
			}
			return errors.Join(err, n.dismantle())
		}
		n.launch(alarm)
		return nil
	})
}

func (n *Node) launch(a *alarm) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.alarm, n.epoch = a, time.Now().Add(-patience)
	n.halt.Store(nil)
	n.watch(n.rank)
	n.setAlarm()
	n.relieve()
	context.AfterFunc(n.ctx, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.stop(context.Cause(n.ctx))
	})
}

// handle has the node's active messages go to a completion.
func (n *Node) handle(to progress.Completion) error {
	return errors.Join(
		n.channel.Handle(requestEvent, to), n.channel.Handle(replyEvent, to), n.channel.Handle(receiptEvent, to))
}

// collectively runs the body of a collective.
func (n *Node) collectively(op string, body func() error) (err error) {
	switch {
	case inHandler():
		err = fmt.Errorf("%w: a handler could wait for itself", mpi.ErrArgument)
	case !n.collective.TryLock():
		err = fmt.Errorf("%w: another collective of the node is in progress", mpi.ErrArgument)
	default:
		defer n.collective.Unlock()
		err = body()
	}
	if err != nil {
		return n.fault(op, err)
	}
	return nil
}

// Quiesce returns once all ranks have called it, and no call is running or in flight
// anywhere: neither those made before, nor any that they have led to.
//
// If calls of [Func.Send] have failed since the last time, it then fails on all ranks:
// with the first [Error] on those that made such a call, and [ErrElsewhere] on the
// others. The node can still be used. If ctx ends, it cannot, on any rank: calls fail
// with [mpi.ErrRevoked], and the handlers' contexts end.
func (n *Node) Quiesce(ctx context.Context) error {
	return n.collectively("wait for quiescence", func() error { return n.quiesce(ctx) })
}

func (n *Node) quiesce(ctx context.Context) error {
	if halt := n.halt.Load(); halt != nil {
		return *halt
	}
	var mine failures
	all, err := quiet.Await(n.comm.WithContext(ctx), func() (quiet.Tally, error) {
		n.awaitIdle(ctx)
		n.mu.Lock()
		defer n.mu.Unlock()
		mine.add(n.takeFailures())
		return quiet.Tally{Begun: n.begun.Load(), Ended: n.ended, Failed: mine.count}, nil
	})
	if err != nil {
		return errors.Join(err, mine.first)
	}
	return mine.report(all.Failed)
}

// awaitIdle waits until this rank has dealt with all that has come, or waiting is in vain.
func (n *Node) awaitIdle(ctx context.Context) {
	n.events.Poll(nil) // Waves through shared memory make no progress.
	n.mu.Lock()
	n.glanced = false
	n.relieve()
	if n.isIdle() {
		n.mu.Unlock()
		return
	}
	idle := make(chan struct{})
	n.idle = idle
	n.mu.Unlock()
	select {
	case <-idle:
	case <-ctx.Done():
	case <-n.ctx.Done():
	}
}

// isIdle needs mu.
func (n *Node) isIdle() bool { return n.running == 0 && len(n.requests) == 0 && n.events.Len() == 0 }

// noteIdle ends awaitIdle if it is time. It needs mu.
func (n *Node) noteIdle() {
	if n.idle != nil && n.isIdle() {
		close(n.idle)
		n.idle = nil
	}
}

// Close is [Node.Quiesce], after which calls fail with [mpi.ErrClosed] and the node
// holds nothing. Closing a node that does not run does nothing.
func (n *Node) Close() error {
	return n.collectively("close remote calls", func() error {
		if n.channel == nil || n.dismantled {
			return nil
		}
		return errors.Join(n.quiesce(context.Background()), n.dismantle())
	})
}

func (n *Node) dismantle() error {
	n.mu.Lock()
	n.stop(errClosed)
	n.mu.Unlock()
	n.cancel(errClosed)
	n.dismantled = true
	return errors.Join(n.handle(nil), n.comm.Free())
}

// stop fails all calls, now and from now on, and ends the handlers' context. It needs mu.
func (n *Node) stop(err error) {
	if !n.halt.CompareAndSwap(nil, &err) {
		return
	}
	n.cancel(err)
	n.alarm.close()
	n.requests = nil
	for rank := range n.peers {
		n.peers[rank].shut(n, err)
	}
	n.failCalls()
}

// failures are errors that had no caller to go to.
type failures struct {
	first error
	count uint64
}

func (f *failures) add(more failures) {
	*f = failures{cmp.Or(f.first, more.first), f.count + more.count}
}

// report returns this rank's error, if all ranks have had the given number.
func (f failures) report(all uint64) error {
	switch {
	case all == 0:
		return nil
	case f.first == nil:
		return ErrElsewhere
	case all == 1:
		return f.first
	}
	return fmt.Errorf("%d failures, among them: %w", all, f.first)
}

// noteFailure keeps err, unless it is nil, for the next collective. It needs mu.
func (n *Node) noteFailure(err error) {
	if err != nil {
		n.failures.add(failures{err, 1})
	}
}

func (n *Node) takeFailures() (f failures) {
	f, n.failures = n.failures, failures{}
	return f
}
