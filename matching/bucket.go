package matching

import (
	"math/bits"

	"github.com/gompi/gompi/internal/spin"
)

const (
	// firstBuckets is the least that Go's allocator aligns to cache lines.
	firstBuckets = 512
	golden       = 0x9e3779b97f4a7c15
)

// A bucket fills a cache line, so that cores working on different keys share
// nothing, and holds its first queue itself.
type bucket[T any] struct {
	lock spin.Lock
	// moved is set once a larger array has replaced this bucket's.
	moved bool
	queue[T]
}

// A queue holds the entries of one key, oldest first. An empty one is free for
// any key of its bucket.
type queue[T any] struct {
	// These are the key's fields, with the entries' side in its padding.
	scope      uint64
	tag        int64
	source     int32
	side       side
	head, tail *Entry[T]
	more       *queue[T]
}

func (q *queue[T]) key() Key { return Key{q.scope, q.tag, q.source} }

// bucketOf keeps consecutive tags in neighbouring buckets, which the processor
// prefetches. It stretches them by an irrational few percent, so that tags with a
// power of two between them spread too.
func bucketOf[T any](buckets []bucket[T], k Key) *bucket[T] {
	stretch, _ := bits.Mul64(uint64(k.Tag), golden>>4)
	base := (k.Scope*0xff51afd7ed558ccd + uint64(k.Source)*golden) >> 40
	return &buckets[(base+uint64(k.Tag)+stretch)&uint64(len(buckets)-1)]
}

// lock returns k's bucket, locked.
func (t *Table[T]) lock(k Key) *bucket[T] {
	for {
		b := bucketOf(*t.buckets.Load(), k)
		b.lock.Lock()
		if !b.moved {
			return b
		}
		b.lock.Unlock()
	}
}

// looksEmpty needs no lock. Go's memory model lets each of its racing reads see the
// last write that is ordered before it, or a concurrent one, and so it misses no
// entry that was inserted earlier and is still there. A bucket that has moved keeps
// what it had.
//
//go:norace
func (b *bucket[T]) looksEmpty() bool { return b.head == nil && b.more == nil }

// find returns k's queue in the chain from q, or nil if it has no entries.
func (q *queue[T]) find(k Key) *queue[T] {
	for q != nil && (q.head == nil || q.key() != k) {
		q = q.more
	}
	return q
}

// start gives the key k a queue in the chain from q, and returns how many other
// keys come before it.
func (q *queue[T]) start(k Key) (_ *queue[T], depth int32) {
	for ; q.head != nil; q = q.more {
		if depth++; q.more == nil {
			q.more = new(queue[T])
		}
	}
	return q.rename(k), depth
}

// rename gives the empty queue q to the key k.
func (q *queue[T]) rename(k Key) *queue[T] {
	q.scope, q.tag, q.source = k.Scope, k.Tag, k.Source
	return q
}

func (q *queue[T]) push(e *Entry[T], s side) {
	if e.side = s; q.head == nil {
		q.head, q.tail, q.side = e, e, s
	} else {
		e.prev, q.tail.next, q.tail = q.tail, e, e
	}
}

// pop removes e, which is the oldest entry, and returns the next.
func (q *queue[T]) pop(e *Entry[T]) *Entry[T] {
	next := e.next
	if next == nil {
		q.tail = nil
	}
	q.head, e.next, e.prev, e.side = next, nil, nil, absent
	return next
}

func (q *queue[T]) remove(e *Entry[T]) {
	if e == q.head {
		q.pop(e)
		return
	}
	if e.prev.next = e.next; e.next == nil {
		q.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.next, e.prev, e.side = nil, nil, absent
}

// grow answers collisions in the array seen. If that is loaded, a larger one
// replaces it. If it is merely unlucky, it is looked at less often.
func (t *Table[T]) grow(seen *[]bucket[T]) {
	t.growing.Lock()
	defer t.growing.Unlock()
	if t.patience.Load() >= 0 || seen != t.buckets.Load() {
		return
	}
	old := *seen
	var used []*queue[T]
	for i := range old {
		old[i].lock.Lock()
		for q := &old[i].queue; q != nil; q = q.more {
			if q.head != nil {
				used = append(used, q)
			}
		}
	}
	if len(used) < len(old)/2 {
		t.refusals++
	} else {
		buckets := make([]bucket[T], 1<<bits.Len(uint(max(len(used), len(old)))))
		for _, from := range used {
			to, _ := bucketOf(buckets, from.key()).start(from.key())
			to.head, to.tail, to.side = from.head, from.tail, from.side
		}
		t.refusals = 0
		t.buckets.Store(&buckets)
	}
	t.patience.Store(int64(len(*t.buckets.Load())) << min(t.refusals, 6))
	for i := range old {
		old[i].moved = seen != t.buckets.Load()
		old[i].lock.Unlock()
	}
}
