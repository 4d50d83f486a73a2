package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// attributes is a hash table that readers search without a lock. Hooks never run
// under its lock.
type attributes struct {
	// buckets has a power of two as its length, and no less than count.
	buckets atomic.Pointer[[]atomic.Pointer[attribute]]

	mu          sync.Mutex
	count, sets int
	ended       bool
}

// An attribute never changes once it is in a bucket.
type attribute struct {
	key   *key
	value any
	next  *attribute
	// order is the table's count of sets when this one was made.
	order int
}

var errEnded = fmt.Errorf("%w: the holder was freed or closed", ErrArgument)

func (t *attributes) find(k *key) *attribute {
	p := t.buckets.Load()
	if p == nil {
		return nil
	}
	a := (*p)[int(k.hash)&(len(*p)-1)].Load()
	for a != nil && a.key != k {
		a = a.next
	}
	return a
}

func (t *attributes) bucket(k *key) *atomic.Pointer[attribute] {
	buckets := *t.buckets.Load()
	return &buckets[int(k.hash)&(len(buckets)-1)]
}

// without returns the chain from a, less the attribute of k.
func (a *attribute) without(k *key) *attribute {
	switch {
	case a == nil:
		return nil
	case a.key == k:
		return a.next
	}
	return a.before(a.next.without(k))
}

func (a attribute) before(next *attribute) *attribute {
	a.next = next
	return &a
}

// deleted runs the hook of an attribute that has left its table, unless a is nil.
func (a *attribute) deleted() error {
	if a == nil || a.key.onDelete == nil {
		return nil
	}
	return a.key.onDelete(a.value)
}

func (t *attributes) set(k *key, value any) error {
	t.mu.Lock()
	if t.ended {
		t.mu.Unlock()
		return errEnded
	}
	old := t.find(k)
	if old == nil {
		t.grow()
	}
	b := t.bucket(k)
	t.sets++
	b.Store(&attribute{k, value, b.Load().without(k), t.sets})
	t.mu.Unlock()
	return old.deleted()
}

// grow makes room for one more attribute.
func (t *attributes) grow() {
	size := 1
	if t.count++; t.buckets.Load() != nil {
		if size = len(*t.buckets.Load()); t.count <= size {
			return
		}
	}
	buckets := make([]atomic.Pointer[attribute], 2*size)
	for _, a := range t.list() {
		b := &buckets[int(a.key.hash)&(len(buckets)-1)]
		b.Store(a.before(b.Load()))
	}
	t.buckets.Store(&buckets)
}

func (t *attributes) remove(k *key) error {
	t.mu.Lock()
	old := t.find(k)
	if old != nil {
		b := t.bucket(k)
		b.Store(b.Load().without(k))
		t.count--
	}
	t.mu.Unlock()
	return old.deleted()
}

// list returns the attributes in the order of their setting.
func (t *attributes) list() (all []*attribute) {
	p := t.buckets.Load()
	if p == nil {
		return nil
	}
	for i := range *p {
		for a := (*p)[i].Load(); a != nil; a = a.next {
			all = append(all, a)
		}
	}
	slices.SortFunc(all, func(a, b *attribute) int { return cmp.Compare(a.order, b.order) })
	return all
}

// end deletes all attributes, the newest first. Their hooks cannot add more.
func (t *attributes) end() (err error) {
	if t.buckets.Load() == nil {
		return nil
	}
	t.mu.Lock()
	t.ended = true
	t.mu.Unlock()
	for _, a := range slices.Backward(t.list()) {
		err = errors.Join(err, t.remove(a.key))
	}
	return err
}
