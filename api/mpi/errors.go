package mpi

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/progress"
)

var (
	// ErrArgument reports a bad rank, tag, length or buffer, or a nil or freed
	// communicator.
	ErrArgument = progress.ErrArgument
	// ErrType reports elements that hold pointers, or that differ in structure
	// between a message and its receive buffer.
	ErrType = progress.ErrType
	// ErrConsumed reports the use of a request or message that an earlier call
	// has consumed.
	ErrConsumed = progress.ErrConsumed
	// ErrClosed reports that this rank has closed or, in a [PeerError], that the
	// peer has.
	ErrClosed = progress.ErrClosed
	// ErrFailed in a [PeerError] reports that the job has failed.
	ErrFailed = progress.ErrFailed
	// ErrRevoked in a [PeerError] reports that a collective went wrong on some
	// rank.
	ErrRevoked = progress.ErrRevoked
	// ErrMismatch reports that the ranks of a collective disagree on a length, the
	// element type, the root or the operation.
	ErrMismatch = collective.ErrMismatch
	// ErrLeftover reports that a rank with [WithCheck] has closed with requests that
	// no call has consumed.
	ErrLeftover = progress.ErrLeftover
)

type (
	// A PeerError reports a call that failed because of another rank. Its fields
	// Rank and Peer give the caller and the rank to blame, as the world numbers
	// them.
	PeerError = progress.PeerError
	// A TruncateError reports a message of Count elements that met a buffer of
	// Capacity. The buffer is untouched.
	TruncateError = progress.TruncateError
	// An UndeliveredError in a [PeerError] from closing counts the Messages that
	// the peer never received.
	UndeliveredError = progress.UndeliveredError
)

var (
	errNilComm = fmt.Errorf("%w: the communicator is nil", ErrArgument)
	errFreed   = fmt.Errorf("%w: the communicator was freed", ErrArgument)
	errOverlap = fmt.Errorf("%w: dst and src overlap", ErrArgument)
	errBusy    = errors.New("another collective is running on this communicator; give each goroutine its own Dup")
)

// fault gives a local error its rank and operation.
func (c *Comm) fault(op string, err error) error {
	if !c.exists() {
		return fmt.Errorf("gompi: %s: %w", op, err)
	}
	return fmt.Errorf("gompi: rank %d: %s: %w", c.shared.env.engine.Rank(), op, err)
}
