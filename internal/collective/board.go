package collective

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/progress"
)

// A board is memory that the ranks of a node share, through which their
// collectives pass without messages, one at a time.
//
// The ranks go through numbered steps. In each, every rank publishes a notice, with a
// payload or without, and then reads those that it needs.
//
// Invariants:
//   - A rank that has published a step reads no earlier one. So it can reuse the
//     memory of a step once all ranks have published the next.
//   - On a team of one node, every call takes a step, even if it fails or needs none.
//     It takes a second only after reading everybody's first. So a call that one rank
//     refuses takes exactly one step on all. Any other failure ends the channel.
//   - On a team of several, a call takes steps only once all are known to take part.
type board struct {
	lobby *lobby
	// notices has a row of one per rank for each of depth steps, and areas the payloads.
	notices    []notice
	areas      []byte
	rank, size int
	// crowded is the same on all ranks.
	crowded bool

	// step is the caller's latest, and first that of its present call. length is that of
	// the step.
	step, first, length uint64
	// known is a step that each rank has published, and floor no more than their least.
	known []uint64
	floor uint64
	// cores has each rank's core when last seen, on a crowded board.
	cores     []uint32
	standings map[event]*standing
}

const (
	// boardRanks is how many ranks fit a notice's sleepers.
	boardRanks = 64
	// depth is how many steps a rank can be ahead of the others. It is less with a payload
	// that does not fit its notice, and so lies in the rank's area: on a shelf, or in a bay.
	depth, shelves, bays = 128, 16, 2
	shelfSize, baySize   = 32 << 10, 512 << 10
	areaSize             = shelves*shelfSize + bays*baySize
	// coreSteps is how many short steps repay the system call that names a rank's core.
	coreSteps = 16
	// wakeTag is far beyond any count of collectives.
	wakeTag = 1 << 61
)

func boardSize(ranks int) int { return (1+depth*ranks)*noticeSize + ranks*areaSize }

func newBoard(mem []byte, rank, size int, crowded bool) *board {
	b := &board{rank: rank, size: size, crowded: crowded, known: make([]uint64, size), cores: make([]uint32, size)}
	b.standings = map[event]*standing{}
	lobbies, mem := overlay[lobby](mem, 1)
	b.lobby = &lobbies[0]
	b.notices, b.areas = overlay[notice](mem, depth*size)
	return b
}

func (b *board) notice(rank int, step uint64) *notice { return &b.notices[int(step%depth)*b.size+rank] }

// payload returns where a rank has n bytes in the present step.
func (b *board) payload(rank, n int) []byte {
	at := rank * areaSize
	switch {
	case n <= len(notice{}.inline):
		return b.notice(rank, b.step).inline[:n]
	case n <= shelfSize:
		at += int(b.step%shelves) * shelfSize
	default:
		at += shelves*shelfSize + int(b.step%bays)*baySize
	}
	return b.areas[at : at+n]
}

// draft starts a step, and returns room for a payload of up to baySize bytes.
func (t *Team) draft(n int) ([]byte, error) {
	b := t.board
	if b.step == b.first && b.floor < b.step {
		if err := t.readAll(); err != nil {
			return nil, err
		}
	}
	b.step, b.length = b.step+1, uint64(t.length)
	ahead := uint64(depth - 1)
	if n > shelfSize {
		ahead = bays - 1
	} else if n > len(notice{}.inline) {
		ahead = shelves - 1
	}
	if b.floor+ahead < b.step {
		if err := t.catchUp(b.step-ahead, b.step-(ahead+1)/2); err != nil {
			return nil, err
		}
	}
	return b.payload(b.rank, n), nil
}

// catchUp waits until all ranks have published the step least. Those that are at the
// later step hoped need no look for a while.
func (t *Team) catchUp(least, hoped uint64) error {
	b := t.board
	b.known[b.rank] = b.step - 1
	for rank, known := range b.known {
		switch {
		case known >= least:
		case b.notice(rank, hoped).step.Load() >= hoped:
			b.known[rank] = hoped
		default:
			if err := t.await(rank, least, false); err != nil {
				return err
			}
		}
	}
	b.floor = slices.Min(b.known)
	return nil
}

// publish ends the caller's writing in a step.
func (t *Team) publish() error { return t.publishAs(t.wire.Signature) }

func (t *Team) publishAs(signature uint32) error {
	b := t.board
	n := b.notice(b.rank, b.step)
	if b.crowded && (b.step%coreSteps == 0 || b.length > shelfSize) {
		b.cores[b.rank] = spin.Core()
	}
	n.length, n.signature, n.core = b.length, signature, b.cores[b.rank]
	racesync.Publish()
	if n.step.Store(b.step); n.sleepers.Load() == 0 {
		return nil
	}
	for sleepers := n.sleepers.Swap(0); sleepers != 0; sleepers &= sleepers - 1 {
		if err := t.ch.Send(nil, &t.wire, t.member(bits.TrailingZeros64(sleepers)), wakeTag, progress.Standard); err != nil {
			return err
		}
	}
	return nil
}

// post is a step whose payload is src.
func (t *Team) post(src []byte) error {
	room, err := t.draft(len(src))
	if err != nil {
		return err
	}
	quick.Bulk(room, src)
	return t.publish()
}

// await waits until a rank has published a step, no later than the present one.
//
// To sleep, it sets its bit and looks again, while the rank stores its step and then
// looks at the bits. Whichever clears the bit decides whether a message is sent.
func (t *Team) await(rank int, step uint64, patient bool) error {
	b := t.board
	n, bit := b.notice(rank, step), uint64(1)<<b.rank
	for n.step.Load() < step && !t.ch.Spin(&n.step, step, patient) {
		if n.sleepers.Or(bit); n.step.Load() >= step && n.sleepers.And(^bit)&bit != 0 {
			break
		}
		if _, err := t.ch.Recv(nil, &t.wire, t.member(rank), wakeTag); err != nil {
			return err
		}
	}
	b.known[rank] = step
	return nil
}

// read waits for a rank's notice in the present step, after which its payload is there.
func (t *Team) read(rank int, patient bool) error {
	b := t.board
	n := b.notice(rank, b.step)
	if n.step.Load() < b.step {
		if err := t.await(rank, b.step, patient); err != nil {
			return err
		}
		// The next notice's cache line sets out while the caller is busy with this one.
		spin.Claim(&b.notice(b.rank, b.step+1).signature)
	}
	racesync.Observe()
	if b.known[rank], b.cores[rank] = b.step, n.core; n.length != b.length || n.signature != t.wire.Signature {
		return t.objection(rank, n)
	}
	return nil
}

func (t *Team) objection(rank int, n *notice) error {
	switch n.signature {
	case 0: // The call is being revoked, with the reason.
		if err := t.recv(nil, rank); err != nil {
			return err
		}
	case t.wire.Signature:
		return t.otherLength(t.member(rank), n.length, t.board.length)
	}
	return fmt.Errorf("%w: rank %d has another element type, root or operation", ErrMismatch, t.member(rank))
}

// readAll reads all notices of the present step.
func (t *Team) readAll() error {
	b := t.board
	// Only a rank that has yet to publish can use the caller's core. So those that
	// share it come first, and for the others it is not worth a switch of processes.
	for rank := 0; b.crowded && rank < b.size; rank++ {
		if rank != b.rank && b.cores[rank] == b.cores[b.rank] {
			if err := t.read(rank, false); err != nil {
				return err
			}
		}
	}
	for rank := range b.size {
		if rank != b.rank {
			if err := t.read(rank, b.crowded); err != nil {
				return err
			}
		}
	}
	b.floor = b.step
	return nil
}

// swap is a step in which all ranks post and read.
func (t *Team) swap(src []byte) error {
	if err := t.post(src); err != nil {
		return err
	}
	return t.readAll()
}

// KeepStep takes the step that a call owes its board if it has taken none. failed
// says that the call is being revoked.
func (r *Round) KeepStep(failed bool) error {
	if t := &r.all; t.board != nil && t.board.step < t.board.first {
		return t.takeIdleStep(failed)
	}
	return nil
}

func (t *Team) takeIdleStep(failed bool) error {
	if _, err := t.draft(0); err != nil {
		return err
	}
	if failed {
		return t.publishAs(0)
	}
	return t.publish()
}
