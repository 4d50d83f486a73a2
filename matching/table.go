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

// Any as a receive's source or tag fits every message's.
const Any = -1

// A Key says which messages and receives belong together. Its tag and source
// are not negative, unless they are [Any].
type Key struct {
	// Scope separates independent traffic. It has no wildcard.
	Scope  uint64
	Tag    int64
	Source int32
}

// open reports whether k has a wildcard. Messages' keys have none.
func (k Key) open() bool { return k.Tag|int64(k.Source) < 0 }

// Fits reports whether a receive with key k accepts a message with key m.
func (k Key) Fits(m Key) bool {
	return k.Scope == m.Scope && (k.Tag == Any || k.Tag == m.Tag) && (k.Source == Any || k.Source == m.Source)
}

// An Entry is a message or a receive. The caller must not change one while it
// is in a table.
type Entry[T any] struct {
	Key   Key
	Value T

	// next and prev link the entries under one key. The oldest one's prev is stale.
	next, prev *Entry[T]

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
	_       [64]byte
	// patience is how many more collisions it takes to consider growing.
	patience atomic.Int64
	growing  sync.Mutex
	// refusals counts the times that the table has proved large enough.
	refusals int
	orders   [orderCount]order[T]
}

// New returns an empty table.
func New[T any]() *Table[T] {
	t := new(Table[T])
	buckets := make([]bucket[T], firstBuckets)
	t.buckets.Store(&buckets)
	t.patience.Store(firstBuckets)
	return t
}

// Post removes and returns the earliest message that fits the key k. If there
// is none, it inserts r as a receive with that key, and returns nil.
func (t *Table[T]) Post(k Key, r *Entry[T]) *Entry[T] {
	r.Key, r.stamp = k, 0
	return t.match(k, receive, r)
}

// Arrive removes and returns the earliest receive that fits the message m. If
// there is none, it inserts m and returns nil. Stamps tell wildcards which
// message is earliest: they must rise along the messages whose order matters.
func (t *Table[T]) Arrive(m *Entry[T], stamp uint64) *Entry[T] {
	m.stamp = stamp
	return t.match(m.Key, message, m)
}

// TakeReceive is [Table.Arrive] without the insertion. It spares the caller
// building an entry for a message that is expected.
func (t *Table[T]) TakeReceive(k Key) *Entry[T] { return t.match(k, message, nil) }

// TakeMessage is [Table.Post] without the insertion.
func (t *Table[T]) TakeMessage(k Key) *Entry[T] { return t.match(k, receive, nil) }

// Peek shows see the message that a receive with key k would take, leaves it in
// place and reports true. If there is none, it inserts r, unless that is nil,
// as a receive. see runs under a lock, and must not use the table.
func (t *Table[T]) Peek(k Key, r *Entry[T], see func(m *Entry[T])) bool {
	if r != nil {
		r.Key, r.stamp = k, 0
	}
	return t.matchSlowly(k, receive, r, see) != nil
}

// A Run is the receives that wait under one key, locked, so that a burst of
// messages with that key can take them in turn.
type Run[T any] struct {
	bucket *bucket[T]
	queue  *queue[T]
}

// Run returns the run of k, or false if there is none or wildcards are in use.
// The caller must not use the table until it has closed the run.
func (t *Table[T]) Run(k Key) (Run[T], bool) {
	b := t.lock(k)
	if q := b.find(k); q != nil && q.side == receive && !t.inOrder(k) {
		return Run[T]{b, q}, true
	}
	b.lock.Unlock()
	return Run[T]{}, false
}

// First returns the earliest receive.
func (r Run[T]) First() *Entry[T] { return r.queue.head }

// Take removes first, which is the earliest receive, and returns the next or nil.
func (r Run[T]) Take(first *Entry[T]) *Entry[T] { return r.queue.pop(first) }

// Close unlocks the run.
func (r Run[T]) Close() { r.bucket.lock.Unlock() }

// Vacant reports that nothing waits under k, which has no wildcard, and that no
// wildcard could fit it. It may miss an insertion that is concurrent with it.
func (t *Table[T]) Vacant(k Key) bool {
	if bucketOf(*t.buckets.Load(), k).looksEmpty() {
		return !t.inOrder(k)
	}
	b := t.lock(k)
	vacant := !t.inOrder(k) && b.find(k) == nil
	b.lock.Unlock()
	return vacant
}

// match removes and returns the partner of key k on side s. Failing that, it
// inserts e unless e is nil. It settles the common cases without a call.
func (t *Table[T]) match(k Key, s side, e *Entry[T]) *Entry[T] {
	b := bucketOf(*t.buckets.Load(), k)
	if k.open() || !b.lock.Grab() {
		return t.matchSlowly(k, s, e, nil)
	}
	q := b.find(k)
	switch {
	case b.moved || t.inOrder(k) || q == nil && e != nil && b.head != nil:
		b.lock.Unlock()
		return t.matchSlowly(k, s, e, nil)
	case q != nil && q.side != s:
		partner := q.head
		q.pop(partner)
		b.lock.Unlock()
		return partner
	case q != nil && e != nil:
		q.push(e, s)
	case e != nil:
		b.rename(k).push(e, s)
	}
	b.lock.Unlock()
	return nil
}

// matchSlowly is match in all cases. If see is not nil, the partner is only
// shown to it.
func (t *Table[T]) matchSlowly(k Key, s side, e *Entry[T], see func(*Entry[T])) *Entry[T] {
	if k.open() {
		return t.matchOrdered(k, s, e, see)
	}
	b := t.lock(k)
	if t.inOrder(k) {
		b.lock.Unlock()
		return t.matchOrdered(k, s, e, see)
	}
	var partner *Entry[T]
	switch q := b.find(k); {
	case q != nil && q.side != s && see != nil:
		partner = q.head
		see(partner)
	case q != nil && q.side != s:
		partner = q.head
		q.pop(partner)
	case e != nil:
		t.insertAndUnlock(b, e, s)
		return nil
	}
	b.lock.Unlock()
	return partner
}

// insertAndUnlock adds e to its bucket b, and grows the table if that is crowded.
func (t *Table[T]) insertAndUnlock(b *bucket[T], e *Entry[T], s side) {
	buckets, q, depth := t.buckets.Load(), b.find(e.Key), int32(0)
	if q == nil {
		q, depth = b.start(e.Key)
	}
	q.push(e, s)
	b.lock.Unlock()
	if depth > 0 && t.patience.Add(-int64(depth)) < 0 {
		t.grow(buckets)
	}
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
		for q := &b.queue; q != nil; q = q.more {
			for e := q.head; e != nil; e = e.next {
				if keep(e) {
					kept = append(kept, e)
				}
			}
		}
		b.lock.Unlock()
	}
	return kept
}
