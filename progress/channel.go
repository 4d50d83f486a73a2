package progress

import (
	"context"
	"errors"
	"fmt"

	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
)

const (
	// Any as a receive's source or tag fits every message's.
	Any = -1
	// Nobody is a rank with which every operation completes at once, moving
	// nothing.
	Nobody = -2
)

// Unreported is a bit of a scope. It suits traffic whose failure its user reports
// in another way: closing does not mention its undelivered messages.
const Unreported = 1

// reported is what a message of the scope adds to the counts of delivery.
func reported(scope uint64) uint64 { return ^scope & Unreported }

// A Type describes a buffer's elements.
type Type struct {
	Name string
	// Size is in bytes, and at least one.
	Size int
	// Signature is equal for types of equal structure. Zero stands for raw
	// bytes, which fit any type.
	Signature uint32
}

// Bytes is the type of raw bytes, which is what posts carry. Nobody may change it.
var Bytes = &Type{Name: "byte", Size: 1}

func (t *Type) count(bytes int) int { return int(uint(bytes) / uint(t.Size)) }

// refuses returns why a message cannot be read as elements of t, or nil.
func (t *Type) refuses(signature uint32, size int) error {
	switch {
	case size == 0:
		return nil
	case signature != t.Signature && signature != 0 && t.Signature != 0:
		return fmt.Errorf("%w: the message's elements differ in structure from %s", ErrType, t.Name)
	case size%t.Size != 0:
		return fmt.Errorf("%w: %d bytes are no whole number of %s", ErrType, size, t.Name)
	}
	return nil
}

// A Channel carries messages within a group. Those from one sender do not
// overtake each other, and none meets a receive of another scope.
type Channel struct {
	engine *Engine
	dev    *device
	table  *matching.Table[*op]
	group  Group
	// scope is that of this member's receives, and base that of slot zero.
	scope, base uint64
	lane        uint32
	asserted    Assertion
	// routed is set if a send's device may not be dev.
	routed bool
	// rhythm is nil unless a rank may hold several members.
	rhythm *rhythm
	// troubleBit is the scope's in the engine's trouble word.
	troubleBit uint64
	ctx        context.Context
	// expiry is nil if ctx can never end.
	expiry <-chan struct{}
	// pool, if not nil, lends packets to arrivals.
	pool *packetpool.Pool
	// Owner is free for the layer above, which finds it again by a request's [Origin].
	Owner any
}

// Channel returns this rank's end of a channel, and sends nothing. All members
// must give the same scope, below 1<<63, which no other channel of theirs has, and
// the same lane. Channels of different lanes spread over the devices. See also
// [Group.Width].
func (e *Engine) Channel(g Group, scope uint64, lane uint32) Channel {
	own := scope + g.place(g.Rank).offset()
	c := Channel{
		engine: e, group: g,
		scope: own, base: scope, lane: lane, troubleBit: troubleBit(own), ctx: context.Background(),
	}
	c.seat()
	c.table = c.dev.tableOf(scope)
	return c
}

// WithContext returns the same channel, whose operations obey ctx: a receive
// can be cancelled until it is matched, a send until its receiver claims it.
func (c *Channel) WithContext(ctx context.Context) Channel {
	view := *c
	view.ctx, view.expiry = ctx, ctx.Done()
	return view
}

// Group returns the channel's group.
func (c *Channel) Group() Group { return c.group }

// Err returns why the operation op, which would use tag, cannot start, or nil.
func (c *Channel) Err(op string, tag int) error {
	if why := c.obstacle(tag); why != nil {
		return why.in(c.engine.rank, op)
	}
	return nil
}

// hindered reports whether obstacle could find anything.
func (c *Channel) hindered() bool {
	return c.expiry != nil || c.engine.trouble.Load()&c.troubleBit != 0
}

// obstacle returns what stops operations with this tag, whatever their peer.
func (c *Channel) obstacle(tag int) *cause {
	if c.engine.trouble.Load()&c.troubleBit != 0 {
		if why := c.engine.obstacle(c.scope, int64(tag)); why != nil {
			return why
		}
	}
	return c.expired()
}

// expired returns nil while the context lasts.
func (c *Channel) expired() *cause {
	if c.expiry == nil {
		return nil
	}
	return ended(c.ctx)
}

func ended(ctx context.Context) *cause {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if reason := context.Cause(ctx); !errors.Is(err, reason) {
		err = fmt.Errorf("%w: %w", err, reason)
	}
	return localCause(err)
}

// departed returns nil unless the member has closed.
func (c *Channel) departed(member int) *cause {
	if rank := int(c.group.Members[member]); c.engine.peers[rank].closed.Load() {
		return &cause{rank: rank, err: ErrClosed}
	}
	return nil
}

// badAddress returns what is wrong with a rank and a tag, or nil. Only a
// receive may leave them open.
func (c *Channel) badAddress(rank, tag int, open bool) *cause {
	switch size := len(c.group.Members); {
	case uint(rank) >= uint(size) && rank != Nobody && (rank != Any || !open):
		return localCause(fmt.Errorf("%w: rank %d is outside 0 to %d", ErrArgument, rank, size-1))
	case tag < 0 && (tag != Any || !open):
		return localCause(fmt.Errorf("%w: tag %d is negative", ErrArgument, tag))
	}
	return c.broken(rank, tag)
}

func (c *Channel) key(source, tag int) matching.Key {
	return matching.Key{Scope: c.scope, Source: int32(source), Tag: int64(tag)}
}

// prepare makes the new op o one of this channel's, and returns its use.
func (c *Channel) prepare(o *op, k kind, buf []byte, t *Type, source, tag int) uint32 {
	o.kind, o.ch, o.typ, o.buf = k, c, t, buf
	o.entry.Key = c.key(source, tag)
	return o.use()
}
