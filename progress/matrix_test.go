package progress_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

// A kind makes a completion, and a function that waits for its next event.
type kind struct {
	name string
	make func(*rig) (progress.Completion, func() progress.Event)
}

type ownType struct{ events chan progress.Event }

func (o *ownType) Complete(ev progress.Event) { o.events <- ev }

func viaChan(wrap func(chan progress.Event) progress.Completion) func(*rig) (progress.Completion, func() progress.Event) {
	return func(*rig) (progress.Completion, func() progress.Event) {
		events := make(chan progress.Event, 1)
		return wrap(events), func() progress.Event { return <-events }
	}
}

var kinds = []kind{
	{"queue", func(r *rig) (progress.Completion, func() progress.Event) {
		q := r.engine.NewQueue()
		return q, func() progress.Event { return r.next(q) }
	}},
	{"sync", func(r *rig) (progress.Completion, func() progress.Event) {
		s := r.engine.NewSync(1)
		return s, func() progress.Event {
			events, err := s.Wait(context.Background())
			require.NoError(r.t, err)
			return events[0]
		}
	}},
	{"handler", viaChan(func(c chan progress.Event) progress.Completion {
		return progress.Handler(func(ev progress.Event) { c <- ev })
	})},
	{"borrower", viaChan(func(c chan progress.Event) progress.Completion {
		return progress.Borrower(func(ev progress.Event) {
			ev.Data = bytes.Clone(ev.Data)
			c <- ev
		})
	})},
	{"chan", viaChan(func(c chan progress.Event) progress.Completion { return progress.Chan(c) })},
	{"own", viaChan(func(c chan progress.Event) progress.Completion { return &ownType{c} })},
	{"none", nil},
}

// A trial is one cell of the matrix. Rank 0 is the origin, and the last the target.
type trial struct {
	*rig
	size, id       int
	origin, target bool
	peer           int
	options        progress.PostOptions
	wait           func() progress.Event
	// arrivals is the target's completion, of the same kind unless that is none.
	arrivals progress.Completion
	arrival  func() progress.Event
	memory   []byte
	remote   progress.Remote
}

const (
	trialHandler = 5
	trialOffset  = 24
)

func (c *trial) payload() []byte { return mpitest.Payload(c.size, c.id) }

// complete posts on the origin, and waits for the event if one is due.
func (c *trial) complete(post posting) {
	outcome, err := insist(post, c.options)
	require.NoError(c.t, err)
	if outcome == progress.Posted && c.wait != nil {
		ev := c.wait()
		require.NoError(c.t, ev.Err)
		require.Equal(c.t, c.options.ID, ev.ID)
	}
}

// arrived checks the target's next event.
func (c *trial) arrived() progress.Event {
	ev := c.arrival()
	require.NoError(c.t, ev.Err)
	require.Equal(c.t, progress.Status{Source: 0, Tag: c.id, Count: c.size}, ev.Status)
	mpitest.RequirePayload(c.t, ev.Data, c.size, c.id)
	return ev
}

func sendTo(source, tag func(*trial) int, allocate bool) func(*trial) {
	return func(c *trial) {
		if c.target {
			buf := make([]byte, c.size+1)
			if allocate {
				buf = nil
			}
			outcome, err := c.PostRecv(buf, source(c), tag(c), progress.PostOptions{Completion: c.arrivals})
			require.NoError(c.t, err)
			require.Equal(c.t, progress.Posted, outcome)
		}
		if buf := c.payload(); c.origin {
			c.complete(func(o progress.PostOptions) (progress.Outcome, error) { return c.PostSend(buf, c.peer, c.id, o) })
		}
		if c.target {
			c.arrived()
		}
	}
}

func origin(*trial) int   { return 0 }
func ownTag(c *trial) int { return c.id }
func anything(*trial) int { return progress.Any }

// A primitive that is silent has no effect that a test could wait for, unless it has
// a completion.
var primitives = []struct {
	name   string
	silent bool
	run    func(*trial)
}{
	{"send", false, sendTo(origin, ownTag, false)},
	{"send by tag", false, sendTo(anything, ownTag, false)},
	{"send by rank", false, sendTo(origin, anything, false)},
	{"send to no buffer", false, sendTo(origin, ownTag, true)},
	{"active", false, func(c *trial) {
		if c.origin {
			c.complete(c.active(c.payload(), progress.Target{Rank: c.peer, Handler: trialHandler, Tag: c.id}))
		}
		if c.target {
			require.EqualValues(c.t, trialHandler, c.arrived().ID)
		}
	}},
	{"vector", false, func(c *trial) {
		parts := [][]byte{mpitest.Payload(70_000, 1), {}, mpitest.Payload(c.size+1, 2)}
		if c.origin {
			c.complete(c.active(c.payload(), progress.Target{Rank: c.peer, Handler: trialHandler, Tag: c.id}, parts...))
		}
		if c.target {
			got := c.arrived().Parts
			require.Len(c.t, got, len(parts))
			mpitest.RequirePayload(c.t, got[0], 70_000, 1)
			require.Empty(c.t, got[1])
			mpitest.RequirePayload(c.t, got[2], c.size+1, 2)
		}
	}},
	{"put and notify", false, func(c *trial) {
		if buf := c.payload(); c.origin {
			c.complete(func(o progress.PostOptions) (progress.Outcome, error) {
				return c.PutNotify(buf, c.remote, trialHandler, c.id, o)
			})
		}
		if c.target {
			c.arrived()
			mpitest.RequirePayload(c.t, c.memory[trialOffset:][:c.size], c.size, c.id)
		}
	}},
	{"put", true, func(c *trial) {
		if c.origin {
			c.complete(c.put(c.payload(), c.remote))
		}
		if c.barrier(); c.target {
			mpitest.RequirePayload(c.t, c.memory[trialOffset:][:c.size], c.size, c.id)
		}
	}},
	{"get", true, func(c *trial) {
		mpitest.Fill(c.memory[trialOffset:][:c.size], c.id)
		if c.barrier(); c.origin {
			buf := make([]byte, c.size)
			c.complete(c.get(buf, c.remote))
			mpitest.RequirePayload(c.t, buf, c.size, c.id)
		}
	}},
	{"atomics", true, func(c *trial) {
		id := uint64(c.id)
		binary.NativeEndian.PutUint64(c.memory[trialOffset:], id)
		if c.barrier(); c.origin {
			var old [3]uint64
			c.complete(c.add(&old[0], c.remote, 5))
			for i, expected := range []uint64{id, id + 5} {
				c.complete(func(o progress.PostOptions) (progress.Outcome, error) {
					return c.CompareSwap(&old[i+1], c.remote, expected, 77, o)
				})
			}
			require.Equal(c.t, [3]uint64{id, id + 5, id + 5}, old)
		}
		if c.barrier(); c.target {
			require.EqualValues(c.t, 77, binary.NativeEndian.Uint64(c.memory[trialOffset:]))
		}
	}},
}

// TestEveryPrimitive covers primitive × size class × completion kind × back end. The
// kinds take turns at shared and ordinary memory, and at queueing and retrying.
func TestEveryPrimitive(t *testing.T) {
	for name, job := range map[string]mpitest.Job{"peer": pair, "self": {Ranks: 1, Only: func(b mpitest.Backend) bool { return b.Name == "inproc" }}} {
		t.Run(name, func(t *testing.T) { run(t, job, everyPrimitive) })
	}
}

func everyPrimitive(r *rig) {
	last := r.world.Size() - 1
	c := &trial{rig: r, origin: r.rank == 0, target: r.rank == last, peer: last}
	for i, k := range kinds {
		memory, m, keys := r.expose(trialOffset+sizes["rendezvous"], i%2 == 1, everyAccess)
		c.memory, c.remote = memory, progress.Remote{Rank: last, Key: keys[last], Offset: trialOffset}
		c.options, c.wait = progress.PostOptions{ID: uint64(100 + i), Queue: i%3 == 1}, nil
		c.arrivals, c.arrival = kinds[0].make(r)
		if k.make != nil {
			c.options.Completion, c.wait = k.make(r)
			c.arrivals, c.arrival = k.make(r)
		}
		require.NoError(r.t, r.Handle(trialHandler, c.arrivals))
		for _, p := range primitives {
			for _, size := range sizeOrder {
				if c.size, c.id = sizes[size], c.id+1; p.silent && k.make == nil {
					continue
				}
				r.barrier()
				p.run(c)
			}
		}
		r.barrier()
		require.NoError(r.t, r.Handle(trialHandler, nil))
		require.NoError(r.t, m.Deregister())
	}
}
