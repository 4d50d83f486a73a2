package progress

import (
	"errors"
	"fmt"
)

var (
	// ErrArgument reports a bad argument. Nothing was sent or received.
	ErrArgument = errors.New("invalid argument")
	// ErrType reports elements that cannot travel, or that differ in structure
	// from those of the receive buffer.
	ErrType = errors.New("wrong element type")
	// ErrConsumed reports the use of a request or message that an earlier call
	// has consumed.
	ErrConsumed = errors.New("gompi: request or message already consumed")
	// ErrClosed reports that this rank has closed or, in a [PeerError], that the
	// peer has.
	ErrClosed = errors.New("closed")
	// ErrFailed in a [PeerError] reports that the job has failed.
	ErrFailed = errors.New("job failed")
	// ErrHandler in a [PeerError] reports that the peer has no handler of that number.
	ErrHandler = errors.New("no such handler")
	// ErrAccess in a [PeerError] reports a key, a range or an operation that the peer's
	// registered memory does not allow.
	ErrAccess = errors.New("remote access refused")
	// ErrRevoked in a [PeerError] reports that a rank has revoked the traffic
	// that the operation belongs to.
	ErrRevoked = errors.New("revoked")
)

// A PeerError reports an operation that failed because of another rank.
type PeerError struct {
	// Rank made the call, and Peer is to blame: not always the rank that the
	// call addressed, and -1 for the launcher. Both count within the job.
	Rank, Peer int
	Op         string
	Err        error
}

func (e *PeerError) Unwrap() error { return e.Err }

func (e *PeerError) Error() string {
	who := fmt.Sprint("rank ", e.Peer)
	if e.Peer < 0 {
		who = "launcher"
	}
	return fmt.Sprintf("gompi: rank %d: %s: %s: %v", e.Rank, e.Op, who, e.Err)
}

// A TruncateError reports a message that was longer than its receive buffer.
// The message is gone, its send has completed, and the buffer is untouched.
type TruncateError struct {
	Source, Tag int
	// Count and Capacity are the message's and the buffer's, in elements.
	Count, Capacity int
}

func (e *TruncateError) Error() string {
	return fmt.Sprintf("message of %d elements from rank %d, tag %d, does not fit a buffer of %d",
		e.Count, e.Source, e.Tag, e.Capacity)
}

// An UndeliveredError reports messages whose destination closed without
// receiving them.
type UndeliveredError struct{ Messages int }

func (e *UndeliveredError) Unwrap() error { return ErrClosed }

func (e *UndeliveredError) Error() string {
	return fmt.Sprintf("closed with %d of this rank's messages not delivered", e.Messages)
}

// A cause is why operations fail. Each one reports it in its own words.
type cause struct {
	// rank is to blame, unless the cause is local.
	rank  int
	local bool
	err   error
}

func localCause(err error) *cause { return &cause{local: true, err: err} }

// in returns the error of the operation op on the given rank.
func (c *cause) in(rank int, op string) error {
	if c.local {
		return fmt.Errorf("gompi: rank %d: %s: %w", rank, op, c.err)
	}
	return &PeerError{Rank: rank, Peer: c.rank, Op: op, Err: c.err}
}
