// Package racesync shows the race detector the order that messages create.
//
// The detector sees neither mapped memory nor raw system calls. When two ranks
// share a process, it would report data that a message protects as racy. Back
// ends therefore call [Publish] before a message leaves and [Observe] after one
// arrives. Without the detector both cost nothing.
package racesync

import "sync/atomic"

var order atomic.Uint32

// Publish orders the caller's past before every later [Observe].
func Publish() {
	if Enabled {
		order.Add(1)
	}
}

// Observe orders the caller's future after every earlier [Publish].
func Observe() {
	if Enabled {
		order.Load()
	}
}
