package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/progress"
)

// A stub is the part of a [Func] that knows no types.
type stub struct {
	node *Node
	name string
	id   functionID
}

func (s *stub) fault(rank int, err error) error {
	return s.node.fault(fmt.Sprintf("call %q on rank %d", s.name, rank), err)
}

// A manner is a way to call.
type manner uint8

const (
	blocking manner = iota
	deferred
	unanswered
)

// A call is one that awaits a reply. Until it is done, it has a slot, and the node's
// mu guards it.
type call struct {
	waiter
	rank int
	// held is what it has of its target's window, and cost what it would take.
	held receipt
	cost int
	// abandoned is set once its caller has left.
	abandoned bool
	// sent is nil unless the engine has borrowed slices.
	sent *progress.Sync
	// span lasts until the reply. It is nil unless the job is recorded.
	span *mpi.Span

	verdict verdict
	reply   wire.Message
}

var calls = sync.Pool{New: func() any { return new(call) }}

// glanceEvery is how many calls a goroutine that never waits makes between polls.
const glanceEvery = 256

// start is where every call starts. It sends the draft m, which holds the argument.
// c is nil for a call that is unanswered.
func (s *stub) start(ctx context.Context, c *call, how manner, rank int, m *wire.Message) (err error) {
	n := s.node
	if err := n.obstacle(ctx, rank); err != nil {
		return err
	}
	if n.recorded && c == nil {
		defer n.comm.StartSpan("send", s.name).End()
	} else if n.recorded {
		c.span = new(n.comm.StartSpan("call", s.name))
	}
	p, cost, h := &n.peers[rank], n.costOf(m.Data, m.Parts), header{depth: depthOf(ctx)}
	if !p.watched.Load() {
		n.watch(rank)
	}
	// A blocked caller is a limit to itself, unless it keeps giving up.
	var held receipt
	if how != blocking || p.abandoned.Load() > 0 {
		if held, err = n.admit(ctx, p, cost, h.depth); err != nil {
			return err
		}
	}
	var sent *progress.Sync
	var completion progress.Completion
	if len(m.Parts) > 0 {
		sent = n.channel.Engine().NewSync(1)
		completion = sent
	}
	if c != nil {
		c.rank, c.held, c.cost, c.sent = rank, held, cost, sent
		if h.slot, err = n.enrol(c); err != nil {
			return err
		}
	}
	h.overdraft = held.overdraft != 0
	h.put(m.Data)
	count := n.begun.Add(1)
	if err := n.post(m, progress.Target{Rank: rank, Handler: requestEvent, Tag: int(s.id)}, completion); err != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lose(rank, err)
		return err
	}
	if count%glanceEvery == 0 && how != blocking && h.depth == 0 {
		n.glance()
	}
	if c == nil {
		return awaitSent(sent)
	}
	return nil
}

// obstacle returns why a call cannot start, or nil.
func (n *Node) obstacle(ctx context.Context, rank int) error {
	if halt := n.halt.Load(); halt != nil {
		return *halt
	}
	if uint(rank) >= uint(len(n.peers)) {
		return fmt.Errorf("%w: the rank is outside 0 to %d", mpi.ErrArgument, len(n.peers)-1)
	}
	return ended(ctx)
}

// ended returns nil while ctx lasts, and then an error that matches its cause too.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// awaitSent waits until the engine has given back what it borrowed, if anything.
func awaitSent(sent *progress.Sync) (err error) {
	if sent != nil {
		_, err = sent.Wait(context.Background())
	}
	return err
}

// finish waits for a call that has started. If it returns nil, c holds the result.
func (s *stub) finish(ctx context.Context, c *call) error {
	n := s.node
	if n.recorded {
		defer n.comm.StartWait("wait for", s.name).End()
	}
	if err := awaitSent(c.sent); err != nil {
		return s.fault(c.rank, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch n.await(ctx, &c.waiter); {
	case !c.done:
		p := &n.peers[c.rank]
		p.load.Add(int64(c.cost - c.held.cost))
		p.abandoned.Add(1)
		c.abandoned, c.held.cost = true, c.cost
		return s.fault(c.rank, ended(ctx))
	case c.err != nil:
		return s.fault(c.rank, c.err)
	case c.verdict != succeeded:
		return n.remoteError(c.rank, c.verdict, &c.reply)
	}
	return nil
}

// enrol gives c a slot.
func (n *Node) enrol(c *call) (slot uint32, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.peers[c.rank].lost; err != nil {
		return 0, err
	}
	if last := len(n.freeSlots) - 1; last >= 0 {
		slot, n.freeSlots = n.freeSlots[last], n.freeSlots[:last]
		n.slots[slot] = c
		return slot, nil
	}
	n.slots = append(n.slots, c)
	return uint32(len(n.slots) - 1), nil
}

// replied takes a reply, under mu.
func (n *Node) replied(ev *progress.Event) {
	slot, v := parseReplyTag(ev.Tag)
	m := wire.Message{Data: ev.Data, Parts: ev.Parts}
	if slot == oneWay {
		n.noteFailure(n.remoteError(ev.Source, v, &m))
		return
	}
	if slot >= len(n.slots) || n.slots[slot] == nil || n.slots[slot].rank != ev.Source {
		return // The call has failed already.
	}
	c, p := n.slots[slot], &n.peers[ev.Source]
	n.slots[slot], n.freeSlots = nil, append(n.freeSlots, uint32(slot))
	if c.held.cost > 0 {
		n.release(p, c.held)
	}
	if c.abandoned {
		p.abandoned.Add(-1)
	}
	if c.span != nil {
		c.span.End()
	}
	c.verdict, c.reply = v, m
	n.resolve(&c.waiter, nil)
}

func (n *Node) remoteError(rank int, v verdict, m *wire.Message) error {
	e, err := excuses.Take(m, nil)
	if err != nil {
		e.text = err.Error()
	}
	return &Error{Rank: rank, Func: n.names[e.function], Text: e.text, verdict: v}
}

// watch has an event report when a rank can no longer be reached: a receive from it
// that nothing will match fails then.
func (n *Node) watch(rank int) {
	if !n.peers[rank].watched.Swap(true) {
		n.watcher.Irecv(nil, progress.Bytes, rank, 0).Notify(n.events, departureEvent+uint64(rank))
	}
}

// lose fails all that waits for a rank, now and from now on. A node loses its own rank
// when its channel is revoked. It needs mu.
func (n *Node) lose(rank int, err error) {
	if rank == n.rank {
		n.stop(err)
	} else if n.peers[rank].shut(n, err) {
		n.failCalls()
	}
}

// failCalls fails those to ranks that are lost.
func (n *Node) failCalls() {
	for slot, c := range n.slots {
		if c != nil && n.peers[c.rank].lost != nil {
			n.slots[slot] = nil
			n.resolve(&c.waiter, n.peers[c.rank].lost)
		}
	}
}
