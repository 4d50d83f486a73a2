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

// contest calls run, with the board or without.
func (t *Team) contest(operation string, run func() error) error {
	b := t.board
	var record *contest.Record
	choice, err := t.draft(1)
	if err != nil {
		return err
	}
	if t.rank == 0 {
		e := event{operation, bits.Len(uint(t.length))}
		if record = b.records[e]; record == nil {
			record = new(contest.Record)
			b.records[e] = record
		}
		choice[0] = byte(record.Choose(methods))
	}
	if err := t.publish(); err != nil {
		return err
	}
	if err := t.readAll(); err != nil {
		return err
	}
	method, start := int(b.payload(0, 1)[0]), proc.Now()
	if t.agreed = true; method == byMessages {
		t.board = nil
	}
	err = run()
	if t.board, t.agreed = b, false; err != nil {
		return err
	}
	if err := t.swap(nil); err != nil || record == nil { // The time is the slowest rank's.
		return err
	}
	record.Note(method, float64(proc.Now()-start)/float64(t.length))
	return nil
}
