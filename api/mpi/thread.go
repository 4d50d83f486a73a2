package mpi

import (
	"context"
	"fmt"
	"sync"
)

// A seat is where a rank of a communicator runs: its process, or one goroutine or
// stream of that. A communicator has its parent's.
type seat struct {
	self   *Comm
	stream *Stream
}

// Threads returns a communicator in which each rank of c becomes n ranks, as one
// *Comm for each of the caller's. It is collective, and n may differ between ranks
// or be zero. The new ranks are in the order of c's, then of the result.
//
// Each is a rank like any other, meant for a goroutine of its own. Messages within
// a process need no transport.
func (c *Comm) Threads(n int) ([]*Comm, error) { return c.divide(kindThreads, n, nil) }

// RunThreads calls f on a goroutine for each communicator of [Comm.Threads], waits
// for all and frees them. An error, panic or [runtime.Goexit] in one fails the job,
// so that no rank waits for ever, and RunThreads returns the first cause.
func (c *Comm) RunThreads(n int, f func(thread *Comm) error) error {
	threads, err := c.Threads(n)
	if err != nil {
		return err
	}
	engine := c.shared.env.engine
	var (
		wg    sync.WaitGroup
		first sync.Once
	)
	for _, thread := range threads {
		wg.Go(func() {
			returned := false
			defer func() {
				if !returned {
					first.Do(func() { err = context.Cause(engine.Context()) })
				}
			}()
			returned = engine.Guard(func() {
				if own := thread.runAndFree(f); own != nil {
					own = fmt.Errorf("thread rank %d: %w", thread.Rank(), own)
					first.Do(func() { err = own })
					_ = engine.Abort(1, own.Error()) // The cause is returned.
				}
			})
		})
	}
	wg.Wait()
	return err
}

func (c *Comm) runAndFree(f func(*Comm) error) error {
	if err := f(c); err != nil {
		return err
	}
	if err := c.Self().shared.attributes.end(); err != nil || c.shared.freed.Load() {
		return err
	}
	return c.Free()
}

// OnStream returns a communicator with the same ranks, on which the caller uses the
// stream s. It is collective. A rank that gives nil uses its process's own devices.
// Communicators made from the result keep the streams.
func (c *Comm) OnStream(s *Stream) (*Comm, error) {
	comms, err := c.divide(kindOnStream, 1, []*Stream{s})
	if err != nil {
		return nil, err
	}
	return comms[0], nil
}

// OnStreams is [Comm.Threads] with a stream, or nil, for each new rank.
func (c *Comm) OnStreams(streams ...*Stream) ([]*Comm, error) {
	return c.divide(kindOnStreams, len(streams), streams)
}

// RankOf returns the rank in c that a rank of its parent got at an index of its
// result. Only [Comm.Threads], [Comm.OnStreams] and their like make such a c.
func (c *Comm) RankOf(parent, index int) (int, error) {
	if err := c.unusable(); err != nil {
		return ProcNull, c.fault("RankOf", err)
	}
	var problem string
	switch firsts := c.shared.firsts; {
	case firsts == nil:
		problem = "the communicator was not made of threads or streams"
	case uint(parent) >= uint(len(firsts)-1):
		problem = fmt.Sprintf("rank %d is outside 0 to %d", parent, len(firsts)-2)
	case uint(index) >= uint(firsts[parent+1]-firsts[parent]):
		problem = fmt.Sprintf("index %d, where rank %d gave %d", index, parent, firsts[parent+1]-firsts[parent])
	default:
		return firsts[parent] + index, nil
	}
	return ProcNull, c.fault("RankOf", fmt.Errorf("%w: %s", ErrArgument, problem))
}
