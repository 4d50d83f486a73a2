package collective

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/gompi/gompi/progress"
)

// ErrMismatch reports that ranks disagree on the arguments of a collective.
var ErrMismatch = errors.New("the ranks disagree")

// A Round is one rank's state in a collective. It serves one after another, and
// keeps its memory between them.
type Round struct {
	all Team
	ch  *progress.Channel
	tag int
	// unit is the size of an element.
	unit int
	// wire types the messages. Its signature stands for the call's arguments.
	wire progress.Type
	// dearNear and dearFar say if messages cost system calls, within nodes and between.
	dearNear, dearFar bool

	// While announcing, each message is announcement, and arrives in heard.
	announcing, agreed  bool
	announcement, heard [8]byte
	// length is that of the present operation, in bytes, unless that is nested.
	length int

	// board is the node's. While boarding, the collective may use it. Once all ranks
	// are known to take part, they are present.
	board             *board
	boarding, present bool
	// boardDue is the tag from which a channel without a board asks again.
	boardDue int
	cleanup  runtime.Cleanup

	// tickets holds each rank's count and rider, unless the board does.
	tickets []byte

	pending  []transfer
	operands []operand
	scratch
}

// A transfer is a message in progress. size is negative for a send.
type transfer struct {
	request      progress.Request
	member, size int
}

// Begin starts a collective among all members of ch, and returns their team. They
// must give the same tag, node size and signature.
func (r *Round) Begin(ch *progress.Channel, tag, node, unit int, signature uint32) *Team {
	if r.ch != ch {
		g := ch.Group()
		r.ch, r.wire = ch, progress.Type{Name: "the collective's", Size: 1}
		r.dearNear, r.dearFar = ch.Engine().CallsKernel()
		r.all = Team{Round: r, rank: g.Rank, size: len(g.Members), stride: 1, perNode: node}
	}
	r.tag, r.unit = tag, unit
	r.sign(signature << 2)
	r.announcing, r.agreed, r.boarding, r.present = false, false, false, false
	r.all.board, r.used, r.length = nil, 0, 0
	return &r.all
}

// The low bits of a signature tell the kinds of message apart. None is zero,
// which would match anything.
const (
	dataMessage   = 1
	lengthMessage = 2
)

func (r *Round) sign(signature uint32) { r.wire.Signature = signature | dataMessage }

// agree makes sure that the caller's peers in the opening have the same length n.
// opening must run the short algorithm on empty buffers. Only the first call of a
// round counts: the lengths in nested operations follow from its length.
func (t *Team) agree(n int, opening func() error) error {
	if t.agreed {
		return nil
	}
	binary.LittleEndian.PutUint64(t.announcement[:], uint64(n))
	t.announcing = true
	t.wire.Signature ^= dataMessage ^ lengthMessage
	err := opening()
	t.wire.Signature ^= dataMessage ^ lengthMessage
	t.announcing, t.agreed = false, true
	return err
}

// agreeAll is agree for an opening that no rank ends before all have begun it. On a
// board, the steps that follow stand in for it.
func (t *Team) agreeAll(n int, opening func() error) error {
	switch {
	case t.board != nil || t.agreed:
		return nil
	case t.size > 2 && t.shallow(): // The first half of a star has the first rank hear all.
		return t.agree(n, func() error { return t.gatherShort(nil, nil, 0) })
	}
	err := t.agree(n, opening)
	t.present = true
	return err
}

// vouch replaces agree where it would only add messages: for an algorithm that starts
// as its opening does, or by sending to all ranks, with messages that are not empty.
// Their signature then covers the length, exactly below 1 GiB and otherwise by hash.
func (t *Team) vouch(n int) {
	if t.board == nil && !t.agreed {
		t.sign(t.wire.Signature&^dataMessage + (uint32(n)*0x9e3779b1+uint32(n>>30)*0x85ebca6b)<<2)
		t.agreed = true
	}
}

func (t *Team) send(buf []byte, dest int) error {
	if t.announcing {
		buf = t.announcement[:]
	}
	return t.ch.Send(buf, &t.wire, t.member(dest), t.tag, progress.Standard)
}

// recv receives exactly len(buf) bytes.
func (t *Team) recv(buf []byte, source int) error {
	if t.announcing {
		buf = t.heard[:]
	}
	source = t.member(source)
	s, err := t.ch.Recv(buf, &t.wire, source, t.tag)
	return t.received(source, len(buf), s.Count, err)
}

// exchange sends src while it receives exactly len(dst) bytes. Either peer may be
// nobody.
func (t *Team) exchange(dst []byte, source int, src []byte, dest int) error {
	switch {
	case source == nobody && dest == nobody:
		return nil
	case source == nobody:
		return t.send(src, dest)
	case dest == nobody:
		return t.recv(dst, source)
	case t.announcing:
		dst, src = t.heard[:], t.announcement[:]
	}
	source = t.member(source)
	s, err := t.ch.Sendrecv(dst, source, t.tag, src, t.member(dest), t.tag, &t.wire)
	return t.received(source, len(dst), s.Count, err)
}

// received returns the error of a receive that wanted some bytes.
func (r *Round) received(member, want, got int, err error) error {
	if err == nil && got == want && !r.announcing {
		return nil
	}
	return r.examine(member, want, got, err)
}

func (r *Round) examine(member, want, got int, err error) error {
	if long, ok := errors.AsType[*progress.TruncateError](err); ok {
		got, err = long.Count, nil
	}
	switch {
	case errors.Is(err, progress.ErrType), err == nil && r.announcing && got != want:
		return fmt.Errorf("%w: rank %d has another length, element type, root or operation", ErrMismatch, member)
	case err != nil:
		return err
	case got != want:
		return fmt.Errorf("%w on a length: rank %d sent %d elements where %d were due",
			ErrMismatch, member, got/r.unit, want/r.unit)
	case r.heard != r.announcement:
		return r.otherLength(member, binary.LittleEndian.Uint64(r.heard[:]), binary.LittleEndian.Uint64(r.announcement[:]))
	}
	return nil
}

func (r *Round) otherLength(member int, theirs, ours uint64) error {
	return fmt.Errorf("%w on a length: rank %d has %d elements and this one %d",
		ErrMismatch, member, theirs/uint64(r.unit), ours/uint64(r.unit))
}

// probe returns the size of the next message from source.
func (t *Team) probe(source int) (int, error) {
	source = t.member(source)
	s, err := t.ch.Probe(&t.wire, source, t.tag)
	return s.Count, t.received(source, s.Count, s.Count, err)
}

// isend and irecv start transfers, which [Round.wait] must end. No opening has any.
func (t *Team) isend(buf []byte, dest int) {
	dest = t.member(dest)
	t.pending = append(t.pending, transfer{t.ch.Isend(buf, &t.wire, dest, t.tag, progress.Standard), dest, -1})
}

func (t *Team) irecv(buf []byte, source int) {
	source = t.member(source)
	t.pending = append(t.pending, transfer{t.ch.Irecv(buf, &t.wire, source, t.tag), source, len(buf)})
}

// wait ends all transfers, and returns err or else their first error. It cancels
// those that follow an error, since their peers may have stopped.
func (r *Round) wait(err error) error {
	for i, p := range r.pending {
		if err != nil {
			for _, later := range r.pending[i:] {
				later.request.Cancel()
			}
			for _, later := range r.pending[i:] {
				_, _ = later.request.Wait() // err is the cause.
			}
			break
		}
		var s progress.Status
		if s, err = p.request.Wait(); p.size >= 0 {
			err = r.received(p.member, p.size, s.Count, err)
		}
	}
	r.pending = r.pending[:0]
	return err
}

// brief is the most bytes for which a blocking call beats a request.
const brief = 4 << 10

// give and take transfer now or by [Round.wait], whichever is faster. They suit
// patterns with no cycle.
func (t *Team) give(buf []byte, dest int) error {
	if len(buf) <= brief {
		return t.send(buf, dest)
	}
	t.isend(buf, dest)
	return nil
}

func (t *Team) take(buf []byte, source int) error {
	if len(buf) <= brief {
		return t.recv(buf, source)
	}
	t.irecv(buf, source)
	return nil
}
