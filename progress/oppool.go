package progress

import (
	"math"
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
		l.room = opBatch
		if l.head, _ = l.overflow.Get().(*op); l.head != nil {
			l.room = -1 // The chain is as long as when it overflowed.
		}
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

// put recycles o, which has no extra field set, and advances it to its next use.
// The list is o's home, and locked.
func (l *opList) put(o *op) {
	next := o.use()&^finished + 2
	spin.StoreRelease(&o.state, next)
	if o.buf = nil; next != math.MaxUint32-1 { // Else its uses are spent: a stale handle must never fit again.
		o.next, l.head = l.head, o
		l.room--
	}
}

// unlock ends a series of puts.
func (l *opList) unlock() {
	if l.room < 0 {
		l.overflow.Put(l.head)
		l.head, l.room = nil, opBatch
	}
	l.lock.Unlock()
}
