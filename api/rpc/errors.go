package rpc

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
)

// What an [Error] can match, apart from [value.ErrCodec].
var (
	// ErrUnknown reports that the target has no function of that name.
	ErrUnknown = errors.New("no such function")
	// ErrSignature reports that the target's function has other types.
	ErrSignature = errors.New("different signature")
	// ErrPanic reports a handler that panicked, or ended its goroutine.
	ErrPanic = errors.New("panic")
)

// ErrElsewhere reports that a collective call has failed on other ranks, whose
// errors say why.
var ErrElsewhere = errors.New("failed on another rank")

var (
	errNotStarted = fmt.Errorf("%w: the node has not been started", mpi.ErrArgument)
	errClosed     = fmt.Errorf("the node is %w", mpi.ErrClosed)
)

// An Error reports a call that reached its target, and failed there.
type Error struct {
	// Rank is the target, and Func the function's name.
	Rank int
	Func string
	// Text is that of the handler's error, or tells what else went wrong. For a
	// panic it includes the stack.
	Text string

	verdict verdict
}

func (e *Error) Error() string {
	return fmt.Sprintf("gompi: call %q on rank %d: %s", e.Func, e.Rank, e.Text)
}

// Unwrap returns nil for a handler's own error, of which only the text travels.
func (e *Error) Unwrap() error { return causes[e.verdict] }

// A verdict says how a call has ended at its target.
type verdict uint8

const (
	succeeded verdict = iota
	failed
	unknown
	mismatched
	panicked
	unencodable
)

var causes = map[verdict]error{
	unknown: ErrUnknown, mismatched: ErrSignature, panicked: ErrPanic, unencodable: value.ErrCodec,
}

// An excuse is what a call that has not succeeded sends back.
type excuse struct {
	function functionID
	text     string
}

var excuses = wire.For[excuse]()

// fault returns the error of one of this rank's operations. The engine's name for
// what it was doing would only mislead.
func (n *Node) fault(op string, err error) error {
	if peer, ok := err.(*mpi.PeerError); ok { //nolint:errorlint // Around a wrapped one is more to keep.
		return &mpi.PeerError{Rank: peer.Rank, Peer: peer.Peer, Op: op, Err: peer.Err}
	}
	return fmt.Errorf("gompi: rank %d: %s: %w", n.rank, op, err)
}
