package mpi

import (
	"fmt"

	"github.com/gompi/gompi/progress"
)

// An Assertion is a set of MPI's features that a communicator's users do without.
// A communicator's messages normally share one device on each rank. Assertions let
// them spread over all, so that goroutines seldom meet at a lock.
type Assertion = progress.Assertion

const (
	// NoAnySource gives up [AnySource]. Peers spread over the devices.
	NoAnySource = progress.NoAnySource
	// NoAnyTag gives up [AnyTag]. Tags spread over the devices.
	NoAnyTag = progress.NoAnyTag
	// AllowOvertaking gives up the order of messages. Senders on different
	// processors use different devices.
	AllowOvertaking = progress.AllowOvertaking
)

// DupWith is [Comm.Dup] with assertions, which must be the same on all ranks. A
// receive or probe that breaks one fails with [ErrArgument]. Communicators made
// from the result inherit none.
func (c *Comm) DupWith(a Assertion) (*Comm, error) {
	const op = "DupWith"
	// A bit that is set in both differs between ranks.
	votes := []Assertion{a, ^a}
	if err := Allreduce(c, votes, votes, BitOr); err != nil {
		return nil, c.named(op, err)
	}
	switch {
	case votes[0]&^(NoAnySource|NoAnyTag|AllowOvertaking) != 0:
		return nil, c.fault(op, fmt.Errorf("%w: a rank makes an unknown assertion", ErrArgument))
	case votes[0]&votes[1] != 0:
		return nil, c.fault(op, fmt.Errorf("%w on the assertions", ErrMismatch))
	}
	dup, err := c.Dup()
	if err != nil {
		return nil, c.named(op, err)
	}
	dup.direct = dup.direct.WithAssertions(a)
	return dup, nil
}
