package matching

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/spin"
)

const orderCount = 64

// An order keeps what wildcards need for the scopes that hash to it. While it
// is in force, every change to their entries holds its lock, and it lists all
// their messages. Wildcard receives wait in the buckets, under their own keys.
type order[T any] struct {
	lock           spin.Lock
	oldest, newest *Entry[T]
	// posted is the last stamp given to a receive.
	posted uint64
	// open counts the waiting wildcard receives, by shape.
	open [shapes]int32
	// credit is how many more exact matches it takes to lift the order. It
	// starts at the cost of imposing it again.
	credit int
	// No message up to passed fits sought, the last open key that was searched for.
	sought Key
	passed *Entry[T]
	_      [40]byte
}

func orderIndex(scope uint64) uint64 { return scope * golden >> 58 }
func orderBit(scope uint64) uint64   { return 1 << orderIndex(scope) }

// inOrder reports whether the order of k's scope is in force.
func (t *Table[T]) inOrder(k Key) bool {
	on := t.ordered.Load()
	return on != 0 && on&orderBit(k.Scope) != 0
}

// A key's shape says which of its fields are open.
const (
	openTag = 1 << iota
	openSource
	shapes
)

func (k Key) shape() (shape int) {
	if k.Tag == Any {
		shape |= openTag
	}
	if k.Source == Any {
		shape |= openSource
	}
	return shape
}

// widen returns k with the fields of the shape opened.
func (k Key) widen(shape int) Key {
	if shape&openTag != 0 {
		k.Tag = Any
	}
	if shape&openSource != 0 {
		k.Source = Any
	}
	return k
}

// matchOrdered is match for a scope whose order is, or must come, in force.
func (t *Table[T]) matchOrdered(k Key, s side, e *Entry[T], see func(*Entry[T])) *Entry[T] {
	o, bit := &t.orders[orderIndex(k.Scope)], orderBit(k.Scope)
	o.lock.Lock()
	if t.ordered.Load()&bit == 0 {
		if !k.open() { // Lifted since the caller looked.
			o.lock.Unlock()
			return t.matchSlowly(k, s, e, see)
		}
		t.impose(o, bit)
	}

	partner := t.partner(o, k, s)
	switch {
	case partner != nil && see != nil:
		see(partner)
	case partner != nil:
		t.remove(o, partner)
	case e != nil:
		t.insert(o, e, s)
	}

	if k.open() {
		o.credit = 4 * len(*t.buckets.Load())
	} else if o.credit--; o.credit <= 0 && o.open == [shapes]int32{} {
		for o.oldest != nil {
			o.unlist(o.oldest)
		}
		t.ordered.And(^bit)
	}
	o.lock.Unlock()
	return partner
}

// impose brings o into force. An exact match that missed the bit still holds
// its bucket's lock, so Select waits for it and sees its result.
func (t *Table[T]) impose(o *order[T], bit uint64) {
	t.ordered.Or(bit)
	messages := t.Select(func(e *Entry[T]) bool { return e.side == message && orderBit(e.Key.Scope) == bit })
	slices.SortStableFunc(messages, func(a, b *Entry[T]) int { return cmp.Compare(a.stamp, b.stamp) })
	for _, m := range messages {
		o.list(m)
	}
}

// partner returns the earliest entry that fits key k of side s, or nil.
func (t *Table[T]) partner(o *order[T], k Key, s side) *Entry[T] {
	if k.open() {
		m := o.oldest
		if k != o.sought {
			o.sought, o.passed = k, nil
		} else if o.passed != nil {
			m = o.passed.newer
		}
		for m != nil && !k.Fits(m.Key) {
			o.passed, m = m, m.newer
		}
		return m
	}
	best := t.first(k, s.opposite())
	for shape := openTag; s == message && shape < shapes; shape++ {
		if o.open[shape] == 0 {
			continue
		}
		if r := t.first(k.widen(shape), receive); r != nil && (best == nil || r.stamp < best.stamp) {
			best = r
		}
	}
	return best
}

// first returns the oldest entry under exactly k, if it is of side s.
func (t *Table[T]) first(k Key, s side) *Entry[T] {
	b := t.lock(k)
	var e *Entry[T]
	if q := b.find(k); q != nil && q.side == s {
		e = q.head
	}
	b.lock.Unlock()
	return e
}

func (t *Table[T]) insert(o *order[T], e *Entry[T], s side) {
	k := e.Key
	if s == message {
		o.list(e)
	} else {
		o.posted++
		e.stamp = o.posted
		if k.open() {
			o.open[k.shape()]++
		}
	}
	t.insertAndUnlock(t.lock(k), e, s)
}

// remove is Remove under o's lock.
func (t *Table[T]) remove(o *order[T], e *Entry[T]) bool {
	b := t.lock(e.Key)
	s := e.side
	if s != absent {
		b.find(e.Key).remove(e)
	}
	b.lock.Unlock()
	switch {
	case s == receive && e.Key.open():
		o.open[e.Key.shape()]--
	case s == message && t.inOrder(e.Key):
		o.unlist(e)
	}
	return s != absent
}

func (o *order[T]) list(m *Entry[T]) {
	if m.older = o.newest; m.older == nil {
		o.oldest = m
	} else {
		m.older.newer = m
	}
	o.newest = m
}

func (o *order[T]) unlist(m *Entry[T]) {
	if o.passed == m {
		o.passed = m.older
	}
	if m.older == nil {
		o.oldest = m.newer
	} else {
		m.older.newer = m.newer
	}
	if m.newer == nil {
		o.newest = m.older
	} else {
		m.newer.older = m.older
	}
	m.older, m.newer = nil, nil
}
