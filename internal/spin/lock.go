// Package spin holds the lowest-level synchronisation: a lock that is released
// by a plain store, and the processor hints that busy waiting needs.
package spin

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A Lock guards short critical sections. Unlike a [sync.Mutex] it is released
// without a fence, so a holder that has just written to a contended cache line
// does not wait for that write. The price is that nobody wakes a waiter.
//
// The zero Lock is unlocked.
type Lock struct {
	held    uint32
	waiters atomic.Int32
}

// Lock acquires l.
func (l *Lock) Lock() {
	if !atomic.CompareAndSwapUint32(&l.held, 0, 1) {
		l.wait()
	}
}

// Grab acquires l if it is free. It suits a fast path that falls back on Lock.
func (l *Lock) Grab() bool { return atomic.CompareAndSwapUint32(&l.held, 0, 1) }

// Wanted reports whether a caller of Lock is waiting.
func (l *Lock) Wanted() bool { return l.waiters.Load() != 0 }

// TryLock acquires l if it is free and nobody waits for it, so that a loop of
// TryLock cannot starve a caller of Lock.
func (l *Lock) TryLock() bool {
	return atomic.LoadUint32(&l.held)|uint32(l.waiters.Load()) == 0 &&
		atomic.CompareAndSwapUint32(&l.held, 0, 1)
}

// Unlock releases l.
func (l *Lock) Unlock() { StoreRelease(&l.held, 0) }

func (l *Lock) wait() {
	l.waiters.Add(1)
	var b Backoff
	for atomic.LoadUint32(&l.held) != 0 || !atomic.CompareAndSwapUint32(&l.held, 0, 1) {
		b.Wait()
	}
	l.waiters.Add(-1)
}

// A Backoff paces a wait for something that sends no wake-up.
type Backoff struct{ round int }

// Wait spins at first. If that is not enough, whoever is awaited has probably
// lost its processor to the kernel or to Go's scheduler, so Wait yields to
// both, and in the end sleeps.
func (b *Backoff) Wait() {
	const spins, yields = 128, 256
	switch b.round++; {
	case b.round <= spins:
		Pause()
	case b.round > spins+yields:
		time.Sleep(100 * time.Microsecond)
	case b.round%2 == 1:
		YieldCore()
	default:
		runtime.Gosched()
	}
}
