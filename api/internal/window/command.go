package window

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/gompi/gompi/progress"
)

// handler is the number of the one that takes commands.
const handler = 0

type verb uint8

// The verbs from verbEcho on have a reply.
const (
	verbAccumulate verb = iota
	verbUnlock
	verbEcho
	verbFetch
	verbLock
)

// A command is an active message whose tag is its place in its sender's order, from
// one. That is its reply's tag too. Operands follow it, aligned.
type command struct {
	verb verb
	op   Op
	kind Kind
	mode Mode
	// offset is in bytes.
	offset uint64
}

const (
	commandSize = 16
	// mostOperands is how many bytes of them one command carries.
	mostOperands = 16<<10 - 2*commandSize
)

var order = binary.LittleEndian

func (c command) encode(operands []byte) []byte {
	b := append(make([]byte, 0, commandSize+len(operands)), byte(c.verb), byte(c.op), byte(c.kind), byte(c.mode), 0, 0, 0, 0)
	return append(order.AppendUint64(b, c.offset), operands...)
}

// parse returns a command, its operands and the part of buf that they apply to. It
// reports whether they make sense.
func parse(b, buf []byte) (c command, operands, place []byte, ok bool) {
	if len(b) < commandSize {
		return c, nil, nil, false
	}
	c, operands = command{verb(b[0]), Op(b[1]), Kind(b[2]), Mode(b[3]), order.Uint64(b[8:])}, b[commandSize:]
	if c.verb > verbLock || c.op > CompareSwap || c.kind > Float64 || c.mode > Exclusive || c.offset > uint64(len(buf)) {
		return c, nil, nil, false
	}
	if c.verb != verbAccumulate && c.verb != verbFetch {
		return c, nil, nil, true
	}
	place, size, n := buf[c.offset:], c.kind.size(), len(operands)
	if c.op == CompareSwap {
		n = size
		ok = len(operands) == 2*size
	} else {
		ok = n%size == 0
	}
	return c, operands, place[:min(n, len(place))], ok && n <= len(place) && aligned(place, size)
}

// send sends the next command. It needs t.mu.
func (t *Target) send(c command, operands []byte) error {
	to := progress.Target{Rank: t.rank, Handler: handler, Tag: t.sent + 1}
	if _, err := t.w.ch.PostActive(c.encode(operands), to, progress.PostOptions{Queue: true}); err != nil {
		return err
	}
	if t.sent++; c.verb < verbEcho {
		t.owed = t.sent
		t.busy.Store(true)
	}
	return nil
}

// A reply is one that is due.
type reply struct {
	from *Target
	// number is the command's, or zero if there is none.
	number int
	err    error
	word   [8]byte
}

// ask is send for a command that has a reply.
func (t *Target) ask(c command, operands []byte) *reply {
	err := t.send(c, operands)
	return &reply{from: t, number: t.sent, err: err}
}

// wait returns the reply's word. It must not hold the target's lock.
func (r *reply) wait() (uint64, error) {
	if r.err != nil || r.number == 0 {
		return 0, r.err
	}
	t := r.from
	if _, err := t.w.ch.Recv(r.word[:], progress.Bytes, t.rank, r.number); err != nil {
		return 0, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settled = max(t.settled, r.number)
	return order.Uint64(r.word[:]), nil
}

func (t *Target) call(c command, operands []byte) (uint64, error) {
	t.mu.Lock()
	r := t.ask(c, operands)
	t.mu.Unlock()
	return r.wait()
}

// Accumulate starts to combine words from offset with operands, which it copies.
func (t *Target) Accumulate(kind Kind, op Op, operands []byte, offset int) (err error) {
	if t.Mapped != nil {
		kind.apply(op, t.Mapped[offset:][:len(operands)], operands)
		return nil
	}
	for at := 0; at < len(operands) && err == nil; at += mostOperands {
		t.mu.Lock()
		err = t.send(command{verb: verbAccumulate, op: op, kind: kind, offset: uint64(offset + at)}, operands[at:min(at+mostOperands, len(operands))])
		ahead := t.sent - t.settled
		if t.mu.Unlock(); err == nil && ahead >= mostPending {
			_, err = t.call(command{verb: verbEcho}, nil)
		}
	}
	return err
}

// Fetch combines one word with its operands, and returns the bits that it had.
func (t *Target) Fetch(kind Kind, op Op, operands []byte, offset int) (uint64, error) {
	if t.Mapped != nil {
		return kind.apply(op, t.Mapped[offset:][:kind.size()], operands), nil
	}
	t.mu.Lock()
	inOrder := t.owed <= t.settled
	t.mu.Unlock()
	if !inOrder || kind.size() != 8 || op != CompareSwap && op != Keep && (op != Sum || kind.IsFloat()) {
		return t.call(command{verb: verbFetch, op: op, kind: kind, offset: uint64(offset)}, operands)
	}
	var (
		old, operand = new(uint64), order.Uint64(operands)
		done         = t.w.engine.NewSync(1)
		o            = progress.PostOptions{Completion: done, Queue: true}
		outcome      progress.Outcome
		err          error
	)
	switch op {
	case CompareSwap:
		outcome, err = t.w.ch.CompareSwap(old, t.at(offset), order.Uint64(operands[8:]), operand, o)
	case Keep:
		outcome, err = t.w.ch.FetchAdd(old, t.at(offset), 0, o)
	default:
		outcome, err = t.w.ch.FetchAdd(old, t.at(offset), operand, o)
	}
	if outcome == progress.Posted {
		_, err = done.Wait(context.Background())
	}
	return *old, err
}

// A Mode is a way to hold a lock.
type Mode uint8

// The modes.
const (
	Shared Mode = iota
	Exclusive
)

// Lock waits for the target's lock.
func (t *Target) Lock(mode Mode) error {
	if _, err := t.call(command{verb: verbLock, mode: mode}, nil); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held[mode]++
	return nil
}

// ErrNotLocked reports the release of a lock that is not held.
var ErrNotLocked = fmt.Errorf("%w: the caller holds no such lock", progress.ErrArgument)

// Unlock flushes the target, and releases its lock even if that fails.
func (t *Target) Unlock(mode Mode) error {
	err := t.Flush()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held[mode] == 0 {
		return ErrNotLocked
	}
	t.held[mode]--
	return cmp.Or(err, t.send(command{verb: verbUnlock, mode: mode}, nil))
}

// HoldsLock reports whether the caller holds any member's lock.
func (w *Window) HoldsLock() (holds bool) {
	for i := range w.targets {
		if t := w.Known(i); t != nil {
			t.mu.Lock()
			holds = holds || t.held != [2]int{}
			t.mu.Unlock()
		}
	}
	return holds
}
