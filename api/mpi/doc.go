// Package mpi is message passing for Go programs, with MPI's meaning and a Go
// shape: the communicator first, dst before src, types and counts inferred, and
// errors returned.
//
// A program hands its work to [Main] and is started by gompirun; a test uses
// [Run], whose ranks are goroutines.
//
// # Messages
//
// A buffer is a slice whose elements hold no pointers. Messages from one sender
// on one communicator do not overtake each other. Once a send and a receive
// match, both complete even if neither side calls the package again. A send may
// block until its receive is posted, however small it is.
//
// A receive fails if its buffer is too short ([TruncateError]) or its elements
// differ in structure from the message's ([ErrType]); []byte and empty messages
// match anything. Either way the message is gone and its sender goes on.
//
// # Collectives
//
// All ranks of a communicator start its collectives, Dup and Split in the same
// order, one at a time: concurrent goroutines each take a Dup. Each has a form that
// starts with I and returns a [Request]. Any number of those may be in progress, and
// until one completes, its buffers are its own.
//
// A collective that is cancelled or fails on one rank makes the whole communicator
// fail on all ([ErrRevoked]), as do ranks that disagree ([ErrMismatch]). A bad
// argument only fails that one collective.
//
// # Layouts, windows and attributes
//
// A [Layout] is a view of a slice's elements that need not be contiguous. A [Window]
// opens a slice to one-sided access. A [Key] keeps a library's state on a
// communicator, window or request. Package value moves values that hold pointers.
//
// # Goroutines as ranks
//
// [Comm.Threads] and [Comm.RunThreads] make each goroutine of each process a rank of
// an ordinary communicator. A [Stream] gives a line of work a device of its own, and
// a queue of operations that run in order.
//
// # Failure
//
// When a rank fails, so does the job: calls on all ranks return a [PeerError]
// that names it. A call that needs a rank that has closed does the same.
//
// Every function and method is safe from any goroutine, and a blocked call costs
// a goroutine, not a thread.
package mpi
