package mpi

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/progress"
)

// A Comm is a group of ranks with traffic of its own.
type Comm struct {
	shared *shared
	types  typeCache
	// direct carries the user's messages. For those of collectives, see collective.
	direct   progress.Channel
	indirect atomic.Pointer[progress.Channel]
	// context makes a view's context on first use. It is nil in the original.
	context func() context.Context
}

// shared is what all views of a communicator have in common.
type shared struct {
	env      *Env
	id       commID
	origin   origin
	ancestor atomic.Pointer[origin]
	seat     *seat
	// firsts is a division's, if the communicator is one.
	firsts []int
	lane   uint32
	// perNode is the size of its nodes; see package collective.
	perNode int
	// diverted is set if it is freed or recorded, so that fast paths need one test for both.
	freed, diverted atomic.Bool
	// meter is nil unless the job is recorded.
	meter      *meter.Scope
	attributes attributes

	// busy is 1 while a collective takes its place or, if it blocks, runs. That one
	// owns the fields below.
	busy uint32
	// started counts collectives, and children those that are constructors.
	started, children int
	ids               idStock
	round             *collective.Round
	// last has completed once calls that do not block are done with round.
	last progress.Request
}

// newComm returns the communicator that owns a block of ids.
func (env *Env) newComm(g progress.Group, perNode int, ids idBlock, lane uint32, o origin) *Comm {
	both := new(struct {
		comm   Comm
		shared shared
	})
	c, s := &both.comm, &both.shared
	s.env, s.id, s.origin, s.lane, s.perNode = env, ids.first, o, lane, perNode
	s.ids = idStock{ids.first + commID(g.Width()), ids.size - 1, ids.size}
	c.shared = s
	c.direct = env.engine.Channel(g, uint64(s.id)<<1, lane)
	c.direct.Owner = c
	if m := env.engine.Meter(); m != nil {
		s.meter = m.Scope(c.Name(), c.Size(), c.Rank())
		s.diverted.Store(true)
	}
	return c
}

// collective returns the channel of collectives, which it makes on first use.
func (c *Comm) collective() *progress.Channel {
	if ch := c.indirect.Load(); ch != nil {
		return ch
	}
	return c.openCollective()
}

func (c *Comm) openCollective() *progress.Channel {
	s := c.shared
	ch := s.env.engine.Channel(c.direct.Group(), uint64(s.id)<<1|progress.Unreported, s.lane)
	ch.Owner = c
	c.indirect.CompareAndSwap(nil, &ch)
	return c.indirect.Load()
}

func (c *Comm) exists() bool { return c != nil && c.shared != nil }

// carries returns the description of T if c can carry it, and otherwise the error
// of the operation op.
func carries[T any](c *Comm, op string) (*progress.Type, error) {
	if err := c.unusable(); err != nil {
		return nil, c.fault(op, err)
	}
	t, err := lookUp[T](c)
	if err != nil {
		return nil, c.fault(op, err)
	}
	return t, nil
}

// unusable returns why c is no communicator, or nil.
func (c *Comm) unusable() error {
	switch {
	case !c.exists():
		return errNilComm
	case c.shared.freed.Load():
		return errFreed
	}
	return nil
}

// Rank returns the caller's number in c, or [ProcNull] if c is nil.
func (c *Comm) Rank() int {
	if !c.exists() {
		return ProcNull
	}
	return c.direct.Group().Rank
}

// Size returns the number of ranks in c, or zero if c is nil.
func (c *Comm) Size() int {
	if !c.exists() {
		return 0
	}
	return len(c.direct.Group().Members)
}

// Self returns the communicator that holds only the caller. Each goroutine rank
// has its own.
func (c *Comm) Self() *Comm {
	if !c.exists() {
		return nil
	}
	return c.shared.seat.self
}

// WithContext returns the same communicator, whose calls obey ctx. A receive can
// be cancelled until it is matched, a send until its receiver claims it; after
// that it completes or fails. What reports cancellation was not delivered, and
// its error matches the context's. New communicators inherit no context.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if !c.exists() {
		return nil
	}
	if ctx == nil {
		panic("gompi: nil context")
	}
	job := c.shared.env.engine.Context()
	view := &Comm{
		shared: c.shared, direct: c.direct.WithContext(ctx),
		context: sync.OnceValue(func() context.Context { return either(ctx, job) }),
	}
	view.indirect.Store(new(c.collective().WithContext(ctx)))
	view.direct.Owner = view
	return view
}

// either returns a child of ctx that also ends with job.
func either(ctx, job context.Context) context.Context {
	if ctx == context.Background() {
		return job
	}
	child, cancel := context.WithCancelCause(ctx)
	if job.Err() != nil {
		cancel(context.Cause(job))
	}
	unhook := context.AfterFunc(job, func() { cancel(context.Cause(job)) })
	context.AfterFunc(child, func() { unhook() })
	return child
}

// Context returns a context that ends when the job fails or the rank closes, and
// with the context of [Comm.WithContext]. Long computations can watch it.
func (c *Comm) Context() context.Context {
	switch {
	case !c.exists():
		return context.Background()
	case c.context != nil:
		return c.context()
	}
	return c.shared.env.engine.Context()
}

// Abort fails the job, whose exit status is code if that is from 1 to 255, and
// otherwise 1. It does not exit: it returns the error that all calls on all ranks
// now get, and the launcher ends the ranks that do not leave by themselves.
func (c *Comm) Abort(code int) error {
	if !c.exists() {
		return c.fault("Abort", errNilComm)
	}
	return c.shared.env.engine.Abort(code, fmt.Sprintf("aborted with code %d", code))
}

// Free ends the caller's use of c and all its views. Operations in progress
// complete. The world and [Comm.Self] cannot be freed. The hooks of c's attributes
// run first, and c ends even if they fail.
func (c *Comm) Free() error {
	if !c.exists() {
		return c.fault("Free", errNilComm)
	}
	if s := c.shared; s == s.env.world.shared || s == s.seat.self.shared {
		return c.fault("Free", fmt.Errorf("%w: the communicator is predefined", ErrArgument))
	}
	err := c.shared.attributes.end()
	if c.shared.diverted.Store(true); c.shared.freed.Swap(true) {
		err = errFreed
	} else {
		c.shared.retire()
	}
	if err != nil {
		return c.fault("Free", err)
	}
	return nil
}
