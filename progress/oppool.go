package progress

import (
	"math"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/spin"
)

const (
	// opBatch is how many ops a list keeps for good.
	opBatch = 256
	// leastRestock is how many it takes to be worth locking a list for.
	leastRestock = 16
)

// An opList recycles the ops of one device and processor, at a fraction of a
// sync.Pool's cost.
type opList struct {
	// stock is for the processor alone, which takes from it with no lock.
	stock *op
	_     [56]byte

	lock spin.Lock
	head *op
	// room is how many more ops it takes to overflow.
	room     int
	overflow opStore
	// made counts its ops, in wrapping arithmetic.
	made uint16
	_    [64]byte
}

// newOp returns an op with no extra field set.
func (d *device) newOp() *op {
	id := proc.Pin()
	if id < len(d.ops) {
		l := &d.ops[id]
		if o := l.stock; o != nil {
			l.stock = o.next
			proc.Unpin()
			return o
		}
	}
	proc.Unpin()
	return d.restock(id)
}

// restock is newOp for a processor that has no stock. It can have none if it is new
// since the device opened, nor under the race detector, which knows nothing of pins.
func (d *device) restock(id int) *op {
	l, stocks := &d.ops[id%len(d.ops)], id < len(d.ops) && !racesync.Enabled
	l.lock.Lock()
	if (l.head == nil || stocks && l.room > opBatch-leastRestock) && !l.refill() {
		serial := l.number()
		l.lock.Unlock()
		o := makeOp(d, l)
		if o.serial = serial; d.engine.settings.Check {
			d.engine.ledger.add(o)
		}
		return o
	}
	o := l.pop()
	if stocks {
		if proc.Pin() == id && l.stock == nil {
			l.stock, l.head, l.room = l.head, nil, opBatch
		}
		proc.Unpin()
	}
	l.lock.Unlock()
	return o
}

// newTask is newOp for a task.
func (d *device) newTask() *op {
	l := &d.tasks
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.head != nil || l.refill() {
		return l.pop()
	}
	o := makeOp(d, l)
	o.serial, o.task = l.number(), true
	return o
}

// newMessage is newOp for a message, under the device's lock.
func (d *device) newMessage() *op {
	l := &d.messages
	if l.head != nil || l.refill() {
		return l.pop()
	}
	m := &op{dev: d, serial: l.number(), extra: &noExtra}
	m.entry.Value = m
	return m
}

// number returns the serial of the list's next new op.
func (l *opList) number() uint16 {
	l.made++
	return l.made - 1
}

func (l *opList) pop() *op {
	o := l.head
	l.head = o.next
	l.room++
	return o
}

// refill adds stored ops to a list that is short, and reports whether there were any.
func (l *opList) refill() bool {
	end := &l.head
	for l.room = opBatch; *end != nil; l.room-- {
		end = &(*end).next
	}
	n := l.overflow.take(end, l.room)
	l.room -= n
	return n > 0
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
	l.trim()
	l.lock.Unlock()
}

// trim stores the ops of a list that has overflowed.
func (l *opList) trim() {
	if l.room < 0 {
		l.overflow.put(l.head)
		l.head, l.room = nil, opBatch
	}
}
