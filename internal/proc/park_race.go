//go:build race

package proc

import "github.com/gompi/gompi/internal/spin"

// A Berth holds one parked goroutine. The race detector cannot follow a lock that
// is released on the scheduler's stack, so this one is a channel.
type Berth struct{ wake chan struct{} }

// Taken reports whether a goroutine is parked in b.
func (b *Berth) Taken() bool { return b.wake != nil }

// Park releases lock and parks the caller in b, which is empty, until a Wake.
func (b *Berth) Park(lock *spin.Lock) {
	wake := make(chan struct{})
	b.wake = wake
	lock.Unlock()
	<-wake
}

// Wake empties b, which is taken.
func (b *Berth) Wake() {
	close(b.wake)
	b.wake = nil
}
