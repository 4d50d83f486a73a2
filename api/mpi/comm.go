package mpi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/progress"
)

// A Comm is a group of ranks with traffic of its own.
type Comm struct {
	shared *shared
	types  typeCache
	// direct carries the user's messages, collective those of collectives.
	direct, collective progress.Channel
	// context makes a view's context on first use. It is nil in the original.
	context func() context.Context
}

// shared is what all views of a communicator have in common.
type shared struct {
	env   *Env
	freed atomic.Bool
	// busy is set while a collective runs, which owns the fields below it.
	busy atomic.Bool
	// started counts collectives. Each one's messages take its number as tag.
	started int
	scratch []uint64
}

// A commID names a communicator in its job, for ever: the rank that minted it,
// above a serial number. Each is good for two scopes.
type commID uint64

const (
	worldID commID = 0
	// serialBits lasts a rank for a week at one communicator per microsecond.
	serialBits = 39
)

func (env *Env) mint() commID {
	serial := env.minted.Add(1)
	if serial>>serialBits != 0 {
		_ = env.engine.Abort(1, "ran out of communicator ids") // Every later call reports it.
	}
	return commID(uint64(env.engine.Rank())<<serialBits | serial)
}

func (env *Env) newComm(id commID, g progress.Group) *Comm {
	scope, lane := uint64(id)<<1, uint32(id)+uint32(id>>serialBits)
	return &Comm{
		shared:     &shared{env: env},
		direct:     env.engine.Channel(g, scope, lane),
		collective: env.engine.Channel(g, scope|progress.Unreported, lane),
	}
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

// Self returns the communicator that holds only the caller.
func (c *Comm) Self() *Comm {
	if !c.exists() {
		return nil
	}
	return c.shared.env.self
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
	return &Comm{
		shared: c.shared, direct: c.direct.WithContext(ctx), collective: c.collective.WithContext(ctx),
		context: sync.OnceValue(func() context.Context { return either(ctx, job) }),
	}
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

// Dup returns a communicator with the same ranks and traffic of its own. It is
// collective.
func (c *Comm) Dup() (dup *Comm, err error) {
	err = collect(c, "Dup", nil, func(r round[commID]) error {
		id := r.scratch(1)
		if r.rank == 0 {
			id[0] = c.shared.env.mint()
		}
		if err := r.bcast(id, 0); err != nil {
			return err
		}
		dup = c.shared.env.newComm(id[0], c.direct.Group())
		return nil
	})
	return dup, err
}

// Undefined is the color for [Comm.Split] that leaves the caller out.
const Undefined = -1

// A ballot is one rank's part in a split. The first rank of each new communicator
// supplies its id.
type ballot struct {
	color, key, rank int
	id               commID
}

// Split returns a communicator of the ranks that give the same color, ordered by
// key and then by rank in c. It is collective. A rank that gives [Undefined] gets
// nil.
func (c *Comm) Split(color, key int) (part *Comm, err error) {
	var bad error
	if color < Undefined {
		bad = fmt.Errorf("%w: color %d is negative", ErrArgument, color)
	}
	err = collect(c, "Split", bad, func(r round[ballot]) error {
		ballots := r.scratch(r.size)
		ballots[r.rank] = ballot{color, key, r.rank, c.shared.env.mint()}
		if err := r.allgather(ballots); err != nil || color == Undefined {
			return err
		}
		ballots = slices.DeleteFunc(ballots, func(b ballot) bool { return b.color != color })
		slices.SortStableFunc(ballots, func(a, b ballot) int { return cmp.Compare(a.key, b.key) })
		g := progress.Group{Members: make([]int32, len(ballots))}
		for i, b := range ballots {
			if g.Members[i] = c.direct.Group().Members[b.rank]; b.rank == r.rank {
				g.Rank = i
			}
		}
		part = c.shared.env.newComm(ballots[0].id, g)
		return nil
	})
	return part, err
}

// Free ends the caller's use of c and all its views. Operations in progress
// complete. The world and [Comm.Self] cannot be freed.
func (c *Comm) Free() error {
	if !c.exists() {
		return c.fault("Free", errNilComm)
	}
	if env := c.shared.env; c.shared == env.world.shared || c.shared == env.self.shared {
		return c.fault("Free", fmt.Errorf("%w: the communicator is predefined", ErrArgument))
	}
	if c.shared.freed.Swap(true) {
		return c.fault("Free", errFreed)
	}
	return nil
}
