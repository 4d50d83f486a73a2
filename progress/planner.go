package progress

import (
	"math/bits"
	"time"

	"github.com/gompi/gompi/internal/contest"
	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/transport"
)

// A method is a way to move a claimed message.
type method uint8

const (
	// bySharing has each side copy half.
	bySharing method = iota
	// byFragments copies twice, but both sides work at once.
	byFragments
	// byReading leaves the sender's processor alone.
	byReading
	// choices counts the methods above, among which a planner chooses.
	choices
	// byWriting is for back ends whose transfers cost no processor time.
	byWriting
)

// readShare is how many of a message's bytes its receiver reads.
func (m method) readShare(size int) int {
	switch m {
	case bySharing:
		return size / 2 &^ 63
	case byReading:
		return size
	}
	return 0
}

// hasChoice reports whether the best method for a size depends on the moment.
func (l *link) hasChoice(size int) bool {
	const both, smallest = transport.Read | transport.Write, 4 << 10
	return l.limits.HostCopies && l.limits.Ops&both == both && !l.loop && size >= smallest
}

// fragmentSize cuts a message finely enough, if the processors copy it, that
// the receiver can copy out while the sender copies in.
func (l *link) fragmentSize(size int) int {
	if !l.limits.HostCopies {
		return l.limits.Send
	}
	return min(max(size/16&^63, 8<<10), 32<<10, l.limits.Send)
}

const (
	// roundBytes is the size at which a round takes no more transfers.
	roundBytes = 4 << 20
	// coldBytes of a link's fragments go untimed: they fault in the back end's buffers.
	coldBytes = 2 << 20
)

// A planner chooses how a link's inbound messages move, by timing them. On one
// host no method always wins: it depends on how far apart the two cores are at
// the moment, on what else they do, and on where the buffers are cached.
//
// Transfers run in rounds of one size class and one method. A round ends when
// its last transfer does; those that did not fit wait for the next. One of
// twice roundBytes or more has rounds to itself, so that a bad method spoils only a stage.
type planner struct {
	records map[int]*contest.Record
	// deferred[next:] wait for a round.
	deferred []*transfer
	next     int
	// warmed counts the bytes of fragments, up to coldBytes.
	warmed int

	// The current round, if active is not zero.
	active, bytes int
	class         int
	record        *contest.Record
	method        method
	began         time.Duration
}

// sizeClass is the logarithm of size, rounded up.
func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

// plan starts the inbound transfer t, in this round or a later one.
func (l *link) plan(t *transfer) {
	if l.planner == nil {
		l.planner = &planner{records: map[int]*contest.Record{}}
	}
	if p := l.planner; len(p.deferred) > 0 || !l.joinRound(t) {
		t.deferred, p.deferred = true, append(p.deferred, t)
	}
}

// joinRound starts t unless the current round has no place for it.
func (l *link) joinRound(t *transfer) bool {
	p, class := l.planner, sizeClass(t.op.size)
	if p.active == 0 {
		if class != p.class {
			if p.class, p.record = class, p.records[class]; p.record == nil {
				p.record = new(contest.Record)
				p.records[class] = p.record
			}
		}
		p.method, p.bytes, p.began = method(p.record.Choose(int(choices))), 0, proc.Now()
	} else if class != p.class || p.bytes >= roundBytes {
		return false
	}
	if t.later = 0; t.left >= 2*roundBytes {
		t.later = t.left - roundBytes
	}
	p.active++
	p.bytes += t.left - t.later
	t.deferred, t.planned = false, true
	l.start(t, p.method)
	return true
}

// leaveRound counts a transfer of the round as done, and reports whether that ends it.
func (p *planner) leaveRound() bool {
	if p.active--; p.active > 0 {
		return false
	}
	if p.method == byFragments && p.warmed < coldBytes {
		p.warmed += p.bytes
	} else {
		p.record.Note(int(p.method), float64(proc.Now()-p.began)/float64(p.bytes))
	}
	return true
}

// nextStage goes on with t, which is alone in its round.
func (l *link) nextStage(t *transfer) {
	l.planner.leaveRound()
	l.joinRound(t)
}

// planned follows the end of a transfer of the round.
func (l *link) planned() {
	p := l.planner
	if !p.leaveRound() {
		return
	}
	for p.next < len(p.deferred) && l.joinRound(p.deferred[p.next]) {
		p.next++
	}
	if 2*p.next >= len(p.deferred) {
		p.deferred, p.next = append(p.deferred[:0], p.deferred[p.next:]...), 0
	}
}
