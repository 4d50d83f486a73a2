package mpi

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/progress"
)

// A round is one rank's part in one collective over elements of T. Its messages
// have a tag of their own, so they can never meet another collective's.
type round[T any] struct {
	comm            *Comm
	typ             *progress.Type
	rank, size, tag int
}

var errAbandoned = errors.New("the collective was abandoned by a panic")

// collect runs body as the communicator's next collective, unless bad says what
// is wrong with its arguments.
//
// The other ranks cannot know of a failure here, and would wait for ever, so it
// is revoked for all: only this collective if it never began, and otherwise the
// communicator, whose ranks may no longer agree on what has happened.
func collect[T any](c *Comm, op string, bad error, body func(round[T]) error) (err error) {
	if err := c.unusable(); err != nil {
		return c.fault(op, err)
	}
	s := c.shared
	if s.busy.Swap(true) {
		return c.fault(op, errBusy)
	}
	defer s.busy.Store(false)
	t, badType := lookUp[T](c)
	g := c.collective.Group()
	r := round[T]{comm: c, typ: t, rank: g.Rank, size: len(g.Members), tag: s.started}
	s.started++

	if bad = firstOf(badType, bad); bad != nil {
		err = c.fault(op, bad)
		s.env.engine.Revoke(err, r.tag, &c.collective)
		return err
	}
	defer func() {
		if err != nil && !knownToAll(err) {
			s.env.engine.Revoke(err, AnyTag, &c.direct, &c.collective)
		}
	}()
	if err = c.collective.Err(op, r.tag); err != nil {
		return err
	}
	err = errAbandoned
	if err = body(r); err != nil {
		return named(op, err)
	}
	return nil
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
func named(op string, err error) error {
	if p := ownPeerError(err); p != nil {
		return &PeerError{Rank: p.Rank, Peer: p.Peer, Op: op, Err: p.Err}
	}
	return fmt.Errorf("%w (in %s)", err, op)
}

// scratch returns n elements that are the round's until its next call.
func (r round[T]) scratch(n int) []T {
	s := r.comm.shared
	if words := (n*r.typ.Size + 7) / 8; len(s.scratch) < words {
		s.scratch = make([]uint64, words)
	}
	return view[T](s.scratch, n)
}

func (r round[T]) send(buf []T, dest int) error {
	return r.comm.collective.Send(bytesOf(buf), r.typ, dest, r.tag, progress.Standard)
}

// recv receives exactly len(buf) elements.
func (r round[T]) recv(buf []T, source int) error {
	s, err := r.comm.collective.Recv(bytesOf(buf), r.typ, source, r.tag)
	return r.whole(buf, s, err)
}

// exchange sends src while it receives exactly len(dst) elements.
func (r round[T]) exchange(dst []T, source int, src []T, dest int) error {
	s, err := r.comm.collective.Sendrecv(bytesOf(dst), source, r.tag, bytesOf(src), dest, r.tag, r.typ)
	return r.whole(dst, s, err)
}

// whole returns the error of a receive that had to fill buf.
func (r round[T]) whole(buf []T, s progress.Status, err error) error {
	if err == nil && s.Count*r.typ.Size != len(bytesOf(buf)) {
		return r.comm.fault("receive", fmt.Errorf("%w: rank %d sent %d elements where %d were due",
			ErrArgument, s.Source, s.Count, len(buf)))
	}
	return err
}
