package mpi

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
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

// blocking returns the name of the kind's blocking form.
func (k *kind) blocking() string {
	if k == kindIdup {
		return kindDup.name
	}
	return k.name
}

// A call describes one rank's part in a collective. Every collective and
// constructor passes through [collect] or [launch] with one.
type call struct {
	kind *kind
	typ  *progress.Type
	// root is zero if there is none. count is the length on which all ranks agree,
	// in elements, and zero if there is none.
	root, count int
	// uncounted is how many more elements the caller's own part has, for a profile.
	uncounted int
	// bad is what is wrong with the arguments.
	bad error
	// tag is the call's place in the communicator's order, from one. Its messages have
	// it, so they can never meet another collective's.
	tag int
	// blocks is set if the call does. Such a one never meets one that does not.
	blocks bool
	// boards is set if the call may use the communicator's board, and so has its round.
	// That is free once after has completed.
	boards bool
	after  progress.Request
	// birth is set by the call of a constructor, and filled in as it takes its place.
	birth *birth
}

// describe starts the description of a collective over elements of T. Returning it
// instead would cost a short collective a tenth of its time.
func describe[T any](d *call, c *Comm, k *kind, root, count int) {
	d.kind, d.root, d.count = k, root, count
	if d.typ = cached[T](c); d.typ == nil && c.exists() {
		d.typ, d.bad = lookUp[T](c)
	}
	if uint(root) >= uint(c.Size()) {
		d.refuse("root %d is outside 0 to %d", root, c.Size()-1)
	}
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

// begin starts the call on a round. The signature stands for the arguments, but the
// length, on which ranks must agree.
func (c *Comm) begin(d *call, r *collective.Round) *team {
	signature := d.kind.code ^ d.typ.Signature + uint32(d.root)
	if !d.blocks {
		signature = ^signature
	}
	return r.Begin(c.collective(), d.tag, c.shared.perNode, d.typ.Size, signature)
}

// collect runs body as the communicator's next collective.
func collect(c *Comm, d *call, body func(*team) error) error {
	if err := c.enter(d); err != nil {
		return err
	}
	s := c.shared
	defer s.leave()
	r := s.ownRound()
	// Dup must not wait for the other ranks.
	if d.blocks, d.boards = true, d.kind != kindDup; d.boards {
		d.after, s.last = s.last, progress.Request{}
	} else if s.queueing() {
		r = new(collective.Round)
	}
	if s.meter != nil {
		return c.meteredPlay(d, r, body)
	}
	return c.play(d, r, body)
}

func (s *shared) ownRound() *collective.Round {
	if s.round == nil {
		s.round = new(collective.Round)
	}
	return s.round
}

// queueing reports whether a call that does not block has the communicator's round.
func (s *shared) queueing() bool { return s.last.Pending() }

// launch starts body as the communicator's next collective, as a task. Calls that
// may use a board queue up for it, and others run side by side.
func launch(c *Comm, d *call, body func(*team) error) Request {
	if err := c.enter(d); err != nil {
		return c.failed(d.kind.blocking(), err)
	}
	s, k := c.shared, &task{comm: c, call: *d, body: body}
	if d.kind != kindIdup && collective.MayBoard(c.collective(), d.tag, s.perNode) {
		k.round, k.call.boards, k.call.after = s.ownRound(), true, s.last
	} else if d.bad != nil {
		s.leave()
		return c.failed(d.kind.blocking(), c.play(d, new(collective.Round), nil))
	}
	call, outcome := c.beginLaunch(d.kind), moved(d.bytes(), nil)
	r := c.collective().Go(k.run, k.cancel)
	if k.round != nil {
		s.last = r
	}
	s.leave()
	return charged(call, c.request(d.kind.blocking(), r), outcome)
}

// A task is a collective that does not block.
type task struct {
	comm *Comm
	call call
	body func(*team) error
	// round is nil unless it is the communicator's, which the task's end passes on.
	round     *collective.Round
	cancelled atomic.Pointer[error]
}

func (k *task) run() (_ progress.Status, err error) {
	if k.round != nil {
		err = k.comm.play(&k.call, k.round, k.body)
	} else {
		r := spareRounds.Get().(*collective.Round)
		if err = k.comm.play(&k.call, r, k.body); err == nil {
			spareRounds.Put(r)
		}
	}
	if why := k.cancelled.Load(); why != nil && errors.Is(err, ErrRevoked) {
		err = *why
	}
	return progress.Status{}, err
}

func (k *task) cancel() {
	why := k.comm.fault(k.call.kind.name, context.Canceled)
	k.cancelled.Store(&why)
	k.comm.revoke(why)
}

// awaitRound waits until the calls before d have ended. If its context ends first, it
// ends them too, as the failure of any collective does.
func (c *Comm) awaitRound(d *call) (err error) {
	select {
	case <-d.after.Done():
	case <-c.collective().Context().Done():
		if err = c.collective().Err(d.kind.name, d.tag); !knownToAll(err) {
			c.revoke(err)
		}
		<-d.after.Done()
	}
	return err
}

// spareRounds serves the collectives that do not block.
var spareRounds = sync.Pool{New: func() any { return new(collective.Round) }}

// enter gives a call its place in the communicator's order. If it succeeds, the
// caller must leave, and play the call.
func (c *Comm) enter(d *call) error {
	if err := c.unusable(); err != nil {
		return c.fault(d.kind.name, err)
	}
	s := c.shared
	if atomic.SwapUint32(&s.busy, 1) != 0 {
		return c.fault(d.kind.name, errBusy)
	}
	s.started++
	if d.tag = s.started; d.birth != nil {
		c.conceive(d.birth, d.kind)
	}
	return nil
}

func (s *shared) leave() { spin.StoreRelease(&s.busy, 0) }

// retire gives up what the collectives of a freed communicator kept. While one
// runs, that is left to the garbage collector.
func (s *shared) retire() {
	if atomic.SwapUint32(&s.busy, 1) == 0 && s.round != nil && !s.queueing() {
		s.round.Close()
	}
}

var errAbandoned = errors.New("the collective was abandoned by a panic")

// play runs a call that has its place.
//
// The other ranks cannot know of a failure here, and would wait for ever, so it is
// revoked for all: only this collective if it never began, and otherwise the
// communicator, whose ranks may no longer agree on what has happened.
func (c *Comm) play(d *call, r *collective.Round, body func(*team) error) (err error) {
	if d.after.Pending() {
		if err := c.awaitRound(d); err != nil {
			return err
		}
	}
	t, env := c.begin(d, r), c.shared.env
	if d.boards {
		r.UseBoard()
	}
	err = errAbandoned
	defer func() {
		if r.End(); err != nil {
			c.abandon(d, r, err)
		}
	}()
	if d.bad != nil {
		return c.fault(d.kind.name, d.bad)
	}
	why := c.collective().Err(d.kind.name, d.tag)
	if why != nil {
		return why
	}
	if env.engine.Checking() {
		why = c.compare(d)
	}
	if why == nil && d.boards && r.WantsBoard() {
		why = r.MakeBoard(env.engine, &env.halls)
	}
	if why == nil {
		why = body(t)
	}
	if why == nil {
		why = r.KeepStep(false)
	}
	if why != nil {
		return c.named(d.kind.name, why)
	}
	return nil
}

// abandon tells the other ranks of a call's failure, unless they know.
func (c *Comm) abandon(d *call, r *collective.Round, err error) {
	c.miscarry(d.birth, err)
	if d.bad != nil {
		c.shared.env.engine.Revoke(err, d.tag, c.collective())
	} else if !knownToAll(err) {
		c.revoke(err)
		return
	}
	if err := r.KeepStep(true); err != nil && !knownToAll(err) {
		c.revoke(err)
	}
}

func (c *Comm) revoke(reason error) {
	c.shared.env.engine.Revoke(reason, AnyTag, &c.direct, c.collective())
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
