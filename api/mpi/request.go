package mpi

import "github.com/gompi/gompi/progress"

// A Request is an operation in progress. The call that reports its completion
// consumes it: using it, or a copy, again gives [ErrConsumed]. The zero Request
// is complete. An abandoned one still completes, and is collected.
type Request progress.Request

// Wait blocks until the operation completes, and returns its outcome.
func (r Request) Wait() (Status, error) {
	s, err := progress.Request(r).Wait()
	return Status(s), err
}

// Test is [Request.Wait] if the operation has completed. Otherwise it reports
// false and leaves the request as it is.
func (r Request) Test() (bool, Status, error) {
	done, s, err := progress.Request(r).Test()
	return done, Status(s), err
}

// Done returns a channel that is closed once [Request.Wait] will not block. While
// requests tend to complete within microseconds, it first polls for that long.
func (r Request) Done() <-chan struct{} { return progress.Request(r).Done() }

// Cancel asks the operation to stop, unless it has been matched. Wait still has
// to follow: if its error matches [context.Canceled], nothing was delivered.
func (r Request) Cancel() { progress.Request(r).Cancel() }

// The waits below must not inline: in another package, the compiler would take
// their slices to escape.

// WaitAll waits for all requests, even after an error, and joins their errors.
//
//go:noinline
func WaitAll(reqs ...Request) error { return progress.WaitAll(reqs) }

// WaitAny waits for one request, zeroes its slot, and returns its index and
// outcome. It skips zero requests, and returns -1 if there are no others.
//
//go:noinline
func WaitAny(reqs ...Request) (int, Status, error) {
	i, s, err := progress.WaitAny(reqs)
	return i, Status(s), err
}
