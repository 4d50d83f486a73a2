package mpi

import (
	"context"
	"fmt"
	"slices"
)

// A step is an entry of a stream's queue. It gets the queue's failure so far, and
// returns what that is afterwards.
type step func(failure error) error

// Enqueue has f run after all that is in the stream's queue, on a goroutine of the
// stream's, and returns at once. Its error only says that f was not enqueued.
//
// Once an entry fails, the others are skipped until [Stream.Wait] reports it. A
// panic fails the job. f may enqueue, but must not wait for or free its own stream.
func (s *Stream) Enqueue(f func() error) error {
	if f == nil {
		return s.fault("Enqueue", fmt.Errorf("%w: the function is nil", ErrArgument))
	}
	return s.push("Enqueue", unlessFailed(f), false)
}

func unlessFailed(f func() error) step {
	return func(failure error) error {
		if failure != nil {
			return failure
		}
		return f()
	}
}

// EnqueueSend enqueues a [Send] on c's stream. Only earlier entries may change buf
// until it has run.
func EnqueueSend[T any](c *Comm, buf []T, dest, tag int) error {
	return c.Stream().push("EnqueueSend", unlessFailed(func() error { return Send(c, buf, dest, tag) }), false)
}

// EnqueueRecv enqueues a [Recv] on c's stream, which sets status unless that is nil.
func EnqueueRecv[T any](c *Comm, buf []T, source, tag int, status *Status) error {
	return c.Stream().push("EnqueueRecv", unlessFailed(func() error {
		s, err := Recv(c, buf, source, tag)
		if status != nil {
			*status = s
		}
		return err
	}), false)
}

// EnqueueIsend enqueues an [Isend] on c's stream, which sets req.
func EnqueueIsend[T any](c *Comm, buf []T, dest, tag int, req *Request) error {
	return c.Stream().post("EnqueueIsend", req, func() Request { return Isend(c, buf, dest, tag) })
}

// EnqueueIrecv enqueues an [Irecv] on c's stream, which sets req.
func EnqueueIrecv[T any](c *Comm, buf []T, source, tag int, req *Request) error {
	return c.Stream().post("EnqueueIrecv", req, func() Request { return Irecv(c, buf, source, tag) })
}

var errNilRequest = fmt.Errorf("%w: the pointer to a request is nil", ErrArgument)

// post enqueues a non-blocking call. One that is skipped leaves req as it is, so
// that a later wait still ends what it held.
func (s *Stream) post(op string, req *Request, start func() Request) error {
	if req == nil {
		return s.fault(op, errNilRequest)
	}
	return s.push(op, unlessFailed(func() error {
		*req = start()
		return nil
	}), false)
}

// EnqueueWait enqueues a [WaitAll], which reads the requests when its turn comes,
// and zeroes them. It is never skipped: after a failure it cancels them first, so
// that their buffers are free when [Stream.Wait] returns.
func (s *Stream) EnqueueWait(reqs ...*Request) error {
	if slices.Contains(reqs, nil) {
		return s.fault("EnqueueWait", errNilRequest)
	}
	slots := slices.Clone(reqs)
	return s.push("EnqueueWait", func(failure error) error {
		taken := make([]Request, len(slots))
		for i, slot := range slots {
			if taken[i], *slot = *slot, (Request{}); failure != nil {
				taken[i].Cancel()
			}
		}
		return firstOf(failure, WaitAll(taken...))
	}, false)
}

// Wait blocks until all that was enqueued before it has run or been skipped. It
// returns the first error since the last Wait, after which entries run again.
func (s *Stream) Wait() error { return s.drain("Wait", false) }

func (s *Stream) drain(op string, last bool) error {
	outcome := make(chan error, 1)
	err := s.push(op, func(failure error) error {
		outcome <- failure
		return nil
	}, last)
	if err != nil {
		return err
	}
	return <-outcome
}

// push adds a step to the queue. After the last, the queue takes no more.
func (s *Stream) push(op string, next step, last bool) error {
	if !s.exists() {
		return s.fault(op, errNoStream)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.freed {
		return s.fault(op, errStreamFreed)
	}
	if s.steps, s.freed = append(s.steps, next), last; !s.running {
		s.running = true
		go s.run()
	}
	return nil
}

// pop returns the next step. If there is none, the caller no longer runs the queue.
func (s *Stream) pop() (next step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running = len(s.steps) > 0; s.running {
		next, s.steps[0] = s.steps[0], nil
		s.steps = s.steps[1:]
	}
	return next
}

// run works on the queue until it is empty.
func (s *Stream) run() {
	engine, emptied := s.env.engine, false
	defer func() {
		if !emptied { // A step has not returned, which has failed the job.
			s.failure = context.Cause(engine.Context())
			go s.run()
		}
	}()
	emptied = engine.Guard(func() {
		for next := s.pop(); next != nil; next = s.pop() {
			s.failure = next(s.failure)
		}
	})
}
