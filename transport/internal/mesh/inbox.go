package mesh

import (
	"sync"
	"sync/atomic"
)

// An Inbox carries values from the mesh's goroutines to whoever polls a device.
// The zero value is empty.
type Inbox[T any] struct {
	pending atomic.Bool

	mu    sync.Mutex
	items []T
}

// Put adds item. The caller then wakes the device.
func (b *Inbox[T]) Put(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = append(b.items, item)
	b.pending.Store(true)
}

// Pending reports, at the cost of one load, whether Take has anything.
func (b *Inbox[T]) Pending() bool { return b.pending.Load() }

// Take removes and returns all items, oldest first.
func (b *Inbox[T]) Take() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	b.pending.Store(false)
	return items
}
