package progress

import (
	"runtime"
	"sync"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/racesync"
)

// opBatch is how many ops a processor keeps before it shares them.
const opBatch = 256

// An opPool recycles ops at a third of a [sync.Pool]'s cost. Each processor has
// a list that needs no atomic operation, and overflows in whole lists to a
// sync.Pool, which lets other processors, and the collector, have them.
type opPool struct {
	// local is empty under the race detector, which cannot see that pinning
	// makes a list exclusive.
	local []opList
	lists sync.Pool
}

type opList struct {
	head *op
	// room is how many more ops it takes to share the list.
	room int
	_    [112]byte
}

func (p *opPool) init() {
	if !racesync.Enabled {
		p.local = make([]opList, runtime.GOMAXPROCS(0))
	}
	for i := range p.local {
		p.local[i].room = opBatch
	}
}

// get returns an op of the device d, with no extra field set.
func (p *opPool) get(d *device) *op {
	var o *op
	if id := proc.Pin(); id < len(p.local) {
		l := &p.local[id]
		if o = l.head; o != nil {
			l.head = o.next
			l.room++
		}
	}
	proc.Unpin()
	if o == nil {
		o = p.refill()
	}
	if o.dev.Load() != d {
		o.dev.Store(d)
	}
	return o
}

// refill takes a shared list. It returns the first op and keeps the others.
func (p *opPool) refill() *op {
	o, _ := p.lists.Get().(*op)
	if o == nil {
		o = new(op)
		o.entry.Value = o
		return o
	}
	rest := o.next
	if id := proc.Pin(); id < len(p.local) && p.local[id].head == nil {
		p.local[id].head, p.local[id].room, rest = rest, opBatch, nil
	}
	proc.Unpin()
	if rest != nil {
		p.lists.Put(rest)
	}
	return o
}

// put recycles o, whose state has advanced to its next use.
func (p *opPool) put(o *op) {
	o.buf = nil
	if o.rare {
		o.rare, o.extra = false, extra{}
	}
	if o.state == 0 { // Its uses are spent: a stale handle must never fit again.
		return
	}
	full := o
	if id := proc.Pin(); id < len(p.local) {
		l := &p.local[id]
		o.next, l.head, full = l.head, o, nil
		if l.room--; l.room < 0 {
			full, o.next, l.room = o.next, nil, opBatch
		}
	} else {
		o.next = nil
	}
	proc.Unpin()
	if full != nil {
		p.lists.Put(full)
	}
}
