package progress

import (
	"sync"

	"github.com/gompi/gompi/internal/spin"
)

const (
	// opLists is how many free lists a device has. A tag picks one, so goroutines
	// that use different tags seldom share one.
	opLists = 8
	// opBatch is how many ops a list keeps for good.
	opBatch = 256
)

// An opList recycles ops at a quarter of a [sync.Pool]'s cost. It overflows to
// one in whole chains, which lets the collector have what a burst left behind.
type opList struct {
	lock spin.Lock
	head *op
	// room is how many more ops it takes to overflow.
	room     int
	overflow sync.Pool
	_        [64]byte
}

func (d *device) opList(tag int) *opList { return &d.ops[uint(tag)%opLists] }

// take returns an op with no extra field set, or nil if that needs any effort.
func (l *opList) take() (o *op) {
	if l.lock.Grab() {
		if o = l.head; o != nil {
			l.head = o.next
			l.room++
		}
		l.lock.Unlock()
	}
	return o
}

// newOp is take, whatever the effort.
func (d *device) newOp(tag int) *op {
	l := d.opList(tag)
	l.lock.Lock()
	if l.head == nil {
		l.head, _ = l.overflow.Get().(*op)
		l.room = opBatch
	}
	o := l.head
	if o != nil {
		l.head = o.next
		l.room++
	}
	l.lock.Unlock()
	if o == nil {
		o = &op{dev: d, home: l}
		o.entry.Value = o
	}
	return o
}

// An opChain collects ops of one home for a single visit to it.
type opChain struct {
	head, tail *op
	length     int
}

// add takes o, whose state has advanced to its next use.
func (c opChain) add(o *op) opChain {
	if o.rare {
		o.rare, o.extra = false, extra{}
	}
	if o.buf, o.next = nil, c.head; o.state == 0 {
		return c // Its uses are spent: a stale handle must never fit again.
	}
	if c.head == nil {
		c.tail = o
	}
	return opChain{o, c.tail, c.length + 1}
}

// recycle returns the ops to their home. Those made by Failed have none.
func (c opChain) recycle() {
	if c.head == nil || c.head.home == nil {
		return
	}
	l := c.head.home
	l.lock.Lock()
	if l.room >= c.length || l.head == nil {
		c.tail.next = l.head
	} else {
		l.overflow.Put(l.head)
		l.room = opBatch
	}
	l.head = c.head
	l.room -= c.length
	l.lock.Unlock()
}
