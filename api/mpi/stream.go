package mpi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gompi/gompi/progress"
)

// A Stream is a serial line of work with a device of its own: its communicators,
// from [Comm.OnStream], share no connection or device lock with other traffic. It
// also has a queue of operations that run in order; see [Stream.Enqueue].
//
// A stream is fastest when one goroutine uses it at a time, but safe from any.
type Stream struct {
	env    *Env
	device *progress.Device

	mu    sync.Mutex
	steps []step
	// running is set while a goroutine works on the queue. That one owns failure:
	// the first error since the last Wait.
	running, freed bool
	failure        error
}

var (
	errNoStream    = fmt.Errorf("%w: there is no stream", ErrArgument)
	errStreamFreed = fmt.Errorf("%w: the stream was freed", ErrArgument)
)

// NewStream opens a stream for c's process. It is not collective. A process can
// have about 250 at a time.
func (c *Comm) NewStream() (*Stream, error) {
	if err := c.unusable(); err != nil {
		return nil, c.fault("NewStream", err)
	}
	env := c.shared.env
	device, err := env.engine.NewDevice()
	if err != nil {
		return nil, err
	}
	s := &Stream{env: env, device: device}
	env.streams.add(s)
	return s, nil
}

// Stream returns the stream that the caller has c on, or nil.
func (c *Comm) Stream() *Stream {
	if !c.exists() {
		return nil
	}
	return c.shared.seat.stream
}

// Progress does a bounded amount of the stream's communication without waiting, and
// reports whether anything happened.
func (s *Stream) Progress() bool { return s.exists() && s.device.Progress() }

// SetProgress says who serves the stream while no call does. Until then it is as
// [WithProgress] says.
func (s *Stream) SetProgress(m progress.Mode) error {
	if !s.exists() {
		return s.fault("SetProgress", errNoStream)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.freed {
		return s.fault("SetProgress", errStreamFreed)
	}
	return s.device.SetProgress(m)
}

func (s *Stream) exists() bool { return s != nil && s.env != nil }

// usableBy returns why s cannot carry a communicator made from c, or nil.
func (s *Stream) usableBy(c *Comm) error {
	if !c.exists() || s.env != c.shared.env {
		return fmt.Errorf("%w: the stream is not this rank's", ErrArgument)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.freed {
		return errStreamFreed
	}
	return nil
}

func (s *Stream) fault(op string, err error) error {
	if !s.exists() {
		return fmt.Errorf("gompi: %s: %w", op, err)
	}
	return s.env.world.fault(op, err)
}

// Free waits as [Stream.Wait] does, and gives up the stream. Its communicators
// still work, but a later stream may get the same device. Closing frees the
// streams that are left.
func (s *Stream) Free() error {
	err := s.drain("Free", true)
	if s.exists() && s.env.streams.remove(s) {
		err = errors.Join(err, s.device.Close())
	}
	return err
}

// A streamSet holds a process's open streams.
type streamSet struct {
	mu   sync.Mutex
	open map[*Stream]bool
}

func (set *streamSet) add(s *Stream) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.open == nil {
		set.open = map[*Stream]bool{}
	}
	set.open[s] = true
}

// remove reports whether s was open.
func (set *streamSet) remove(s *Stream) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	was := set.open[s]
	delete(set.open, s)
	return was
}

// freeStreams lets the queues finish before the rank closes, unless the job has
// failed, and returns the errors that nobody has heard of.
func (env *Env) freeStreams() (err error) {
	env.streams.mu.Lock()
	open := slices.Collect(maps.Keys(env.streams.open))
	env.streams.mu.Unlock()
	// One queue may feed another, so none is shut until all have had their turn.
	for _, finish := range []func(*Stream) error{(*Stream).Wait, (*Stream).Free} {
		for _, s := range open {
			if env.engine.Context().Err() != nil {
				return err
			}
			if failure := finish(s); !errors.Is(failure, errStreamFreed) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
