package rpc

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/progress"
)

// A function is a registered handler.
type function struct {
	name, signature string
	// invoke decodes the argument and runs the handler. Unless reply is nil, it adds
	// the result to that.
	invoke func(ctx context.Context, request wire.Message, reply *wire.Message) (verdict, error)
	// The node's mu guards the reputation.
	reputation
}

func (n *Node) register(id functionID, f *function) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for otherID, other := range n.functions {
		if other.name == f.name || otherID == id {
			taken := fmt.Errorf("%w: %q is registered already", mpi.ErrArgument, other.name)
			n.noteFailure(n.fault(fmt.Sprintf("register %q", f.name), taken))
			return
		}
	}
	n.functions[id] = f
}

// find returns the function to run for an id, which may be one that only fails.
func (n *Node) find(id functionID) *function {
	if f := n.functions[id]; f != nil {
		return f
	}
	v, err := unknown, ErrUnknown
	for other, f := range n.functions {
		if id.sameName(other) {
			v, err = mismatched, fmt.Errorf("%w: there, it %s", ErrSignature, f.signature)
		}
	}
	return &function{invoke: func(context.Context, wire.Message, *wire.Message) (verdict, error) { return v, err }}
}

// A job is a call at its target.
type job struct {
	header
	id       functionID
	function *function
	origin   *origin
	request  wire.Message
	cost     int
}

// serveNext runs the first request that waits. It needs mu, and drops it meanwhile.
func (n *Node) serveNext() {
	ev := &n.requests[0]
	j := job{header: headerOf(ev.Data), id: functionID(ev.Tag), cost: n.costOf(ev.Data, ev.Parts)}
	j.function, j.origin = n.find(j.id), n.originOf(ev.Source, j.depth)
	j.request = wire.Message{Data: ev.Data[headerSize:], Parts: ev.Parts}
	ev.Data, ev.Parts, n.requests = nil, nil, n.requests[1:]
	trusted, alarms := j.function.trusted(), n.alarms
	if !trusted {
		n.relieve()
	}
	n.running++
	n.mu.Unlock()
	if n.run(&j); trusted {
		j.function.judge(n.alarms != alarms)
	}
}

// run is where every call runs. It returns with mu held, unless the handler ends the
// goroutine.
//
//go:noinline // for inHandler
func (n *Node) run(j *job) {
	var reply *wire.Message
	if j.slot != oneWay {
		reply = draft(0)
	}
	v, err := panicked, error(nil)
	defer func() {
		exiting := false
		if v == panicked {
			value := recover()
			if exiting = value == nil; exiting {
				value = "runtime.Goexit was called"
			}
			err = fmt.Errorf("%w: %v\n\n%s", ErrPanic, value, debug.Stack())
		}
		if n.conclude(j, reply, v, err); exiting {
			n.mu.Unlock()
		}
	}()
	v, err = j.function.invoke(j.origin, j.request, reply)
}

// conclude answers a call that has run, and takes mu.
func (n *Node) conclude(j *job, reply *wire.Message, v verdict, err error) {
	rank := j.origin.rank
	if err != nil {
		reply = draft(0)
		_ = excuses.Append(reply, excuse{j.id, fmt.Sprint(err)}, nil) // Flat values cannot fail.
	}
	if reply != nil {
		n.answer(reply, progress.Target{Rank: rank, Handler: replyEvent, Tag: replyTag(j.slot, v)})
	}
	n.mu.Lock()
	if j.slot == oneWay {
		if r, due := n.owe(&n.peers[rank], j.cost, j.header); due {
			m := draft(0)
			_ = receipts.Append(m, r, nil)
			n.answer(m, progress.Target{Rank: rank, Handler: receiptEvent})
		}
	}
	n.ended++
	n.running--
	n.noteIdle()
}

// answer sends a draft to a caller. That fails only if the caller has left, or hears
// of the same trouble.
func (n *Node) answer(m *wire.Message, to progress.Target) {
	n.begun.Add(1)
	_ = n.post(m, to, nil)
}
