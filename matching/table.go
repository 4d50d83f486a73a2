// Package matching pairs messages with receives.
//
// A [Table] is a hash table with a lock per bucket. Under each key waits a
// queue of messages or a queue of receives, never both, so that matching is one
// insert-or-take under one lock.
//
// A receive may leave its source or tag open. The table then follows MPI's
// rules: a message takes the earliest receive that fits it, and a receive takes
// the earliest message. That costs a second lock, which a scope pays only while
// wildcards are in use there.
//
// Entries belong to the caller and are linked in place: the table allocates
// only to grow.
package matching

import (
	"sync"
	"sync/atomic"
)

// Any, as a receive's source or tag, fits every message's.
const Any = -1

// A Key says which messages and receives belong together.
type Key struct {
	// Scope separates independent traffic. It has no wildcard.
	Scope  uint64
	Tag    int64
	Source int32
}

// open reports whether k has a wildcard. Messages' keys have none.
func (k Key) open() bool { return k.Tag == Any || k.Source == Any }

// Fits reports whether a receive with key k accepts a message with key m.
func (k Key) Fits(m Key) bool {
	return k.Scope == m.Scope && (k.Tag == Any || k.Tag == m.Tag) && (k.Source == Any || k.Source == m.Source)
}

// An Entry is a message or a receive. The caller must not change one while it
// is in a table.
type Entry[T any] struct {
	Key   Key
	Value T

	// next and prev close the ring of entries under one key, oldest first.
	// sibling leads from the oldest to the oldest under the bucket's next key.
	next, prev, sibling *Entry[T]

	side side
	// stamp is a message's place in arrival order, or a receive's among
	// wildcards: zero if it was posted while its scope had none.
	stamp uint64
	// older and newer link the messages of a scope that uses wildcards.
	older, newer *Entry[T]
}

type side uint8

const (
	absent side = iota
	message
	receive
)

func (s side) opposite() side { return message + receive - s }

// A Table holds the messages and receives that wait for each other. All its
// methods are safe for concurrent use.
//
// Locks are taken in this order: an order's, growing, buckets' by index.
type Table[T any] struct {
	buckets atomic.Pointer[[]bucket[T]]
	// ordered has a bit set for each of orders that is in force. A bit changes
	// under its order's lock, and is read under that or any bucket's.
	ordered atomic.Uint64
	// chain is the number of keys in one bucket that prompts growth.
	chain   atomic.Int32
	growing sync.Mutex
	_       [64]byte
	orders  [orderCount]order[T]
}

// New returns an empty table.
func New[T any]() *Table[T] {
	t := new(Table[T])
	buckets := make([]bucket[T], firstBuckets)
	t.buckets.Store(&buckets)
	t.chain.Store(firstChain)
	return t
}

// Post removes and returns the earliest message that fits the receive r. If
// there is none, it inserts r and returns nil.
func (t *Table[T]) Post(r *Entry[T]) *Entry[T] {
	r.stamp = 0
	return t.match(r.Key, receive, r, nil)
}

// Arrive removes and returns the earliest receive that fits the message m. If
// there is none, it inserts m and returns nil. Stamps tell wildcards which
// message is earliest: they must rise along the messages whose order matters.
func (t *Table[T]) Arrive(m *Entry[T], stamp uint64) *Entry[T] {
	m.stamp = stamp
	return t.match(m.Key, message, m, nil)
}

// TakeReceive is [Table.Arrive] without the insertion. It spares the caller
// building an entry for a message that is expected.
func (t *Table[T]) TakeReceive(k Key) *Entry[T] { return t.match(k, message, nil, nil) }

// TakeMessage is [Table.Post] without the insertion.
func (t *Table[T]) TakeMessage(k Key) *Entry[T] { return t.match(k, receive, nil, nil) }

// Peek shows see the message that a receive with key k would take, leaves it in
// place and reports true. If there is none, it inserts r, unless that is nil,
// as a receive. see runs under a lock, and must not use the table.
func (t *Table[T]) Peek(k Key, r *Entry[T], see func(m *Entry[T])) bool {
	if r != nil {
		r.Key, r.stamp = k, 0
	}
	return t.match(k, receive, r, see) != nil
}

// match finds the partner of key k on side s and removes it, or only shows it
// to see. Failing that, it inserts e unless e is nil.
func (t *Table[T]) match(k Key, s side, e *Entry[T], see func(*Entry[T])) *Entry[T] {
	if k.open() {
		return t.matchOrdered(k, s, e, see)
	}
	b := t.lock(k)
	if on := t.ordered.Load(); on != 0 && on&orderBit(k.Scope) != 0 {
		b.lock.Unlock()
		return t.matchOrdered(k, s, e, see)
	}
	at, depth := b.find(k)
	if first := *at; first != nil && first.side != s {
		if see == nil {
			dequeue(at, first)
		} else {
			see(first)
		}
		b.lock.Unlock()
		return first
	}
	if e != nil {
		enqueue(at, e, s)
	}
	b.lock.Unlock()
	if depth >= t.chain.Load() {
		t.grow(k)
	}
	return nil
}

// Remove takes e out of the table and reports whether it was there.
func (t *Table[T]) Remove(e *Entry[T]) bool {
	o := &t.orders[orderIndex(e.Key.Scope)]
	o.lock.Lock()
	defer o.lock.Unlock()
	return t.remove(o, e)
}

// Select returns the entries that keep accepts, among all that were inserted
// before the call and have not left. keep runs under a lock, and must not use
// the table.
func (t *Table[T]) Select(keep func(*Entry[T]) bool) []*Entry[T] {
	t.growing.Lock()
	defer t.growing.Unlock()
	var kept []*Entry[T]
	buckets := *t.buckets.Load()
	for i := range buckets {
		b := &buckets[i]
		b.lock.Lock()
		for first := b.keys; first != nil; first = first.sibling {
			for e := first; ; {
				if keep(e) {
					kept = append(kept, e)
				}
				if e = e.next; e == first {
					break
				}
			}
		}
		b.lock.Unlock()
	}
	return kept
}
