package matching

import (
	"math/bits"

	"github.com/gompi/gompi/internal/spin"
)

const (
	firstBuckets = 256
	firstChain   = 4
	golden       = 0x9e3779b97f4a7c15
)

// A bucket fills a cache line, so that cores working on different keys share
// nothing.
type bucket[T any] struct {
	lock spin.Lock
	// keys is the oldest entry under the bucket's first key.
	keys *Entry[T]
	// moved is set once a larger array has replaced this bucket's.
	moved bool
	_     [47]byte
}

// hash keeps each run of 64 tags in neighbouring buckets, which the processor
// prefetches, and scatters the runs.
func (k Key) hash() uint64 {
	hi, lo := bits.Mul64(k.Scope*golden^uint64(k.Tag>>6)^uint64(k.Source)<<40, golden)
	return (hi ^ lo>>32) + uint64(k.Tag&63)
}

func bucketOf[T any](buckets []bucket[T], k Key) *bucket[T] {
	return &buckets[k.hash()&uint64(len(buckets)-1)]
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

// find returns the link that leads to k's oldest entry, or the nil link where
// it would go, and the number of keys before it.
func (b *bucket[T]) find(k Key) (at **Entry[T], depth int32) {
	at = &b.keys
	for *at != nil && (*at).Key != k {
		at = &(*at).sibling
		depth++
	}
	return at, depth
}

// enqueue appends e to the queue at the link.
func enqueue[T any](at **Entry[T], e *Entry[T], s side) {
	e.side = s
	if first := *at; first == nil {
		e.next, e.prev, *at = e, e, e
	} else {
		e.next, e.prev = first, first.prev
		first.prev.next, first.prev = e, e
	}
}

// dequeue unlinks e from the queue at the link.
func dequeue[T any](at **Entry[T], e *Entry[T]) {
	if e.next == e {
		*at = e.sibling
	} else {
		e.prev.next, e.next.prev = e.next, e.prev
		if *at == e {
			e.next.sibling, *at = e.sibling, e.next
		}
	}
	e.next, e.prev, e.sibling, e.side = nil, nil, nil, absent
}

// grow answers a long chain in k's bucket. If the table is loaded it gets more
// buckets; if it is merely unlucky, it tolerates longer chains.
func (t *Table[T]) grow(k Key) {
	t.growing.Lock()
	defer t.growing.Unlock()
	b := t.lock(k)
	_, depth := b.find(k)
	b.lock.Unlock()
	if depth < t.chain.Load() {
		return
	}

	old, keys := *t.buckets.Load(), 0
	for i := range old {
		old[i].lock.Lock()
		for e := old[i].keys; e != nil; e = e.sibling {
			keys++
		}
	}
	if keys < len(old)/2 {
		t.chain.Add(1)
	} else {
		buckets := make([]bucket[T], 2<<bits.Len(uint(keys)))
		for i := range old {
			for e := old[i].keys; e != nil; {
				b, sibling := bucketOf(buckets, e.Key), e.sibling
				e.sibling, b.keys = b.keys, e
				e = sibling
			}
			old[i].keys, old[i].moved = nil, true
		}
		t.chain.Store(firstChain)
		t.buckets.Store(&buckets)
	}
	for i := range old {
		old[i].lock.Unlock()
	}
}
