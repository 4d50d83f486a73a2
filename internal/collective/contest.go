package collective

import (
	"math/bits"

	"github.com/gompi/gompi/internal/contest"
	"github.com/gompi/gompi/internal/proc"
)

// A board copies twice, and messages can copy once. Between cores that share a cache
// the board is up to twice as fast, and between others half as fast. Both give the
// same result, so the first rank times them and chooses.
const (
	byBoard = iota
	byMessages
	methods
)

// An event is an operation with a class of lengths.
type event struct {
	operation string
	class     int
}

// contested sets the length of the operation, and reports whether that must run by
// [Team.contest]. Where ranks share cores, the handshakes of messages never pay.
func (t *Team) contested(n int) bool {
	if t.agreed {
		return false
	}
	t.length = n
	return n >= contestFrom && t.board != nil && !t.board.crowded
}

// A standing is how an event runs. All ranks have the same, but for the record.
type standing struct {
	method byte
	// due is the tag from which the event is timed again.
	due int
	// record is the first rank's.
	record contest.Record
}

// Timing takes two steps, so a method that has won keeps the calls that follow: as many
// as move untimedBytes, if they are like this one.
const untimedBytes = 1 << 20

// contest calls run, with the board or without.
func (t *Team) contest(operation string, run func() error) error {
	e := event{operation, bits.Len(uint(t.length))}
	s := t.board.standings[e]
	if s == nil {
		s = new(standing)
		t.board.standings[e] = s
	}
	if t.tag >= s.due {
		return t.race(s, run)
	}
	if s.method == byMessages { // Ranks that disagree must meet on the board.
		if err := t.swap(nil); err != nil {
			return err
		}
	}
	return t.runBy(s.method, run)
}

func (t *Team) runBy(method byte, run func() error) error {
	b := t.board
	if t.agreed = true; method == byMessages {
		t.board = nil
	}
	err := run()
	t.board, t.agreed = b, false
	return err
}

// race times run, by the method that the first rank chooses.
func (t *Team) race(s *standing, run func() error) error {
	var choice [2]byte // The method, and for how many more calls it holds.
	if t.rank == 0 {
		if choice[0] = byte(s.record.Choose(methods)); !s.record.Trying() {
			choice[1] = byte(untimedBytes / t.length)
		}
	}
	if err := t.swap(choice[:]); err != nil {
		return err
	}
	choice = [2]byte(t.board.payload(0, len(choice)))
	s.method, s.due = choice[0], t.tag+1+int(choice[1])
	start := proc.Now()
	if err := t.runBy(s.method, run); err != nil {
		return err
	}
	if err := t.swap(nil); err != nil || t.rank != 0 { // The time is the slowest rank's.
		return err
	}
	s.record.Note(int(s.method), float64(proc.Now()-start)/float64(t.length))
	return nil
}
