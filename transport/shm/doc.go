// Package shm is the back end for ranks on one Linux host.
//
// Two devices that talk share a ring in each direction. They make them on first
// use, in anonymous files that they pass over an authenticated Unix socket,
// whose end of file later confirms the peer's exit. Nothing has a name in the
// file system, so nothing can be left behind.
//
// A device polls only the rings that were busy lately. Before it stops polling
// one, or sleeps, it flags the ring, and the producer of the next message calls
// for its attention.
//
// Transfers are copies by the posting processor: plain ones if the peer's
// buffer lies in its shared heap, else through process_vm_readv and
// process_vm_writev. Where the system forbids those, they end with
// [transport.ErrRefused].
package shm

// Options adjusts the back end.
type Options struct {
	// NoSingleCopy refuses transfers that need cross-process system calls.
	NoSingleCopy bool
}
