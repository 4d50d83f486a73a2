package mpi

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/progress"
)

// A team is all ranks of a communicator, for the length of one collective.
type team = collective.Team

// A kind is one sort of collective, be it blocking or not.
type kind struct {
	name string
	// code differs between kinds that must not meet.
	code uint32
}

func kindOf(name string) *kind { return &kind{name, crc32.ChecksumIEEE([]byte(name))} }

// A call describes one rank's part in a collective. Every collective and
// constructor passes through [collect] or [launch] with one.
type call struct {
	kind *kind
	typ  *progress.Type
	// root is zero if there is none. count is the length on which all ranks agree,
	// in elements, and zero if there is none.
	root, count int
	// bad is what is wrong with the arguments.
	bad error
	// tag is the call's place in the communicator's order. Its messages have it,
	// so they can never meet another collective's.
	tag int
	// birth is set by the call of a constructor, and filled in as it takes its place.
	birth *birth
}

// describe starts the description of a collective over elements of T.
func describe[T any](c *Comm, k *kind, root, count int) (d call) {
	d.kind, d.root, d.count = k, root, count
	if d.typ = cached[T](c); d.typ == nil && c.exists() {
		d.typ, d.bad = lookUp[T](c)
	}
	if uint(root) >= uint(c.Size()) {
		d.refuse("root %d is outside 0 to %d", root, c.Size()-1)
	}
	return d
}

// refuse records what is wrong with the arguments, unless something is already.
func (d *call) refuse(format string, numbers ...int) {
	if d.bad != nil {
		return
	}
	args := []any{ErrArgument}
	for _, n := range numbers {
		args = append(args, n)
	}
	d.bad = fmt.Errorf("%w: "+format, args...)
}

// signature stands for the arguments, but the length, on which ranks must agree.
func (d *call) signature() uint32 { return d.kind.code ^ d.typ.Signature + uint32(d.root) }

// collect runs body as the communicator's next collective.
func collect(c *Comm, d *call, body func(*team) error) error {
	if err := c.enter(d); err != nil {
		return err
	}
	s := c.shared
	defer s.leave()
	if s.round == nil {
		s.round = new(collective.Round)
	}
	return c.play(d, s.round, body)
}

// launch starts body as the communicator's next collective, on a goroutine.
func launch(c *Comm, d *call, body func(*team) error) Request {
	if err := c.enter(d); err != nil {
		return Request(progress.Failed(err))
	}
	c.shared.leave()
	own := *d
	var cancelled atomic.Pointer[error]
	return Request(c.collective.Go(func() (progress.Status, error) {
		err := c.play(&own, new(collective.Round), body)
		if why := cancelled.Load(); why != nil && errors.Is(err, ErrRevoked) {
			err = *why
		}
		return progress.Status{}, err
	}, func() {
		why := c.fault(own.kind.name, context.Canceled)
		cancelled.Store(&why)
		c.revoke(why)
	}))
}

// enter gives a call its place in the communicator's order. If it succeeds, the
// caller must leave.
//
// The other ranks cannot know of a bad argument, and would wait for ever, so it
// revokes this one collective for all.
func (c *Comm) enter(d *call) error {
	if err := c.unusable(); err != nil {
		return c.fault(d.kind.name, err)
	}
	s := c.shared
	if atomic.SwapUint32(&s.busy, 1) != 0 {
		return c.fault(d.kind.name, errBusy)
	}
	d.tag = s.started
	if s.started++; d.birth != nil {
		c.conceive(d.birth, d.kind)
	}
	if d.bad == nil {
		return nil
	}
	s.leave()
	err := c.fault(d.kind.name, d.bad)
	s.env.engine.Revoke(err, d.tag, &c.collective)
	c.miscarry(d.birth, err)
	return err
}

func (s *shared) leave() { spin.StoreRelease(&s.busy, 0) }

var errAbandoned = errors.New("the collective was abandoned by a panic")

// play runs a call that has its place. If it fails, the ranks may no longer agree
// on what has happened, so the communicator is revoked for all.
func (c *Comm) play(d *call, r *collective.Round, body func(*team) error) (err error) {
	err = errAbandoned
	defer func() {
		if r.End(); err == nil {
			return
		}
		if !knownToAll(err) {
			c.revoke(err)
		}
		c.miscarry(d.birth, err)
	}()
	if why := c.collective.Err(d.kind.name, d.tag); why != nil {
		return why
	}
	if why := body(r.Begin(&c.collective, d.tag, c.shared.perNode, d.typ.Size, d.signature())); why != nil {
		return c.named(d.kind.name, why)
	}
	return nil
}

func (c *Comm) revoke(reason error) {
	c.shared.env.engine.Revoke(reason, AnyTag, &c.direct, &c.collective)
}

// ownPeerError returns err if it is a PeerError itself. One that it wraps is the
// cause of a context, and tells of another operation.
func ownPeerError(err error) *PeerError {
	p, _ := err.(*PeerError) //nolint:errorlint // See above.
	return p
}

// knownToAll reports whether the other ranks get the same error anyway.
func knownToAll(err error) bool {
	p := ownPeerError(err)
	return p != nil && (errors.Is(p.Err, ErrRevoked) || errors.Is(p.Err, ErrFailed))
}

// named restates the error of one of a collective's messages as the collective's.
func (c *Comm) named(op string, err error) error {
	if p := ownPeerError(err); p != nil {
		return &PeerError{Rank: p.Rank, Peer: p.Peer, Op: op, Err: p.Err}
	}
	if errors.Is(err, ErrMismatch) || errors.Is(err, errOverlap) {
		return c.fault(op, err)
	}
	return fmt.Errorf("%w (in %s)", err, op)
}
