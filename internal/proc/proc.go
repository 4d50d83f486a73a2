// Package proc exposes the Go scheduler's processors, which stand in for
// thread-local storage, and its monotonic clock.
package proc

import (
	"syscall"
	"time"
	_ "unsafe" // for go:linkname; the runtime keeps these names linkable
)

// Pin returns the id of the caller's processor and keeps other goroutines off
// it until [Unpin]. The caller must not block in between. Ids are below the
// GOMAXPROCS of the moment, which can grow.
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin undoes [Pin].
//
//go:linkname Unpin runtime.procUnpin
func Unpin()

// ID returns the id of the processor that the caller was just running on.
func ID() int {
	id := Pin()
	Unpin()
	return id
}

// RouseMonitor makes sure that the runtime's monitor thread runs. It goes to sleep
// when all processors are idle, and only a scheduled system call wakes it, which
// code on raw ones never makes. Without it no goroutine is preempted, and busy
// processors never poll the network.
func RouseMonitor() { _ = syscall.Close(-1) }

var start = time.Now()

// Now reads the monotonic clock alone, at half the cost of [time.Now].
func Now() time.Duration { return time.Since(start) }
