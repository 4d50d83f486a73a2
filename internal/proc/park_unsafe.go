//go:build !race

package proc

import (
	"unsafe"

	"github.com/gompi/gompi/internal/spin"
)

// A Berth holds one parked goroutine, at two thirds of a channel's cost. The lock
// given to Park guards it. The zero Berth is empty.
type Berth struct {
	// g is the runtime's goroutine, which is never freed or moved.
	g    uintptr
	lock *spin.Lock
}

// The runtime keeps these two linkable, and their signatures fixed.

//go:linkname gopark runtime.gopark
func gopark(commit func(g uintptr, arg unsafe.Pointer) bool, arg unsafe.Pointer, reason, traceReason uint8, skip int)

//go:linkname goready runtime.goready
func goready(g uintptr, skip int)

// Taken reports whether a goroutine is parked in b.
func (b *Berth) Taken() bool { return b.g != 0 }

// Park releases lock and parks the caller in b, which is empty, until a Wake.
func (b *Berth) Park(lock *spin.Lock) {
	b.lock = lock
	gopark(parked, unsafe.Pointer(b), 0, 0, 1)
}

// parked runs on the scheduler's stack, once the goroutine has stopped.
//
//go:nosplit
func parked(g uintptr, arg unsafe.Pointer) bool {
	b := (*Berth)(arg)
	b.g = g
	b.lock.Unlock()
	return true
}

// Wake empties b, which is taken. Its goroutine is the next to run on the caller's
// processor.
func (b *Berth) Wake() {
	g := b.g
	b.g = 0
	goready(g, 1)
}
