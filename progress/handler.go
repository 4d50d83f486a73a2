package progress

import (
	"fmt"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// MaxHandlers is how many handlers a channel can have. Tags tell further kinds of
// message apart.
const MaxHandlers = 64

// handlerRoom is how many bytes of orders a handler admits before its completion
// has taken any. It always admits one.
const handlerRoom = 16 << 20

// A handler is where a channel's active messages of one number arrive. Its device's
// lock guards it.
type handler struct {
	scope uint64
	id    int
	to    Completion
	queue *Queue
	pool  *packetpool.Pool
	// borrows is set if to is a [Borrower].
	borrows bool
	// known holds the links whose peers may send to it without asking.
	known map[*link]struct{}
	// occupied is the cost of the orders that it has admitted, and whose events have
	// not been taken. The others wait.
	occupied int
	waiting  []*service
	// admitting is set while they are being admitted, which can re-enter.
	admitting bool
}

// A handlerSet holds a scope's handlers.
type handlerSet struct {
	scope uint64
	byID  [MaxHandlers]*handler
}

// Handle has the channel's active messages and notifications with the given number
// go to a completion, and no longer if that is nil. What is posted to a number that
// has none fails with [ErrHandler], so ranks agree that handlers are in place, for
// instance by a barrier. Messages already on their way to a handler that is removed
// count as not delivered.
func (c *Channel) Handle(id int, to Completion) error {
	d, op := c.dev, fmt.Sprint("set handler ", id)
	if why := badHandler(id); why != nil {
		return why.in(c.engine.rank, op)
	}
	d.lock.Lock()
	defer d.lock.Unlock()
	switch h := d.handler(c.scope, id); {
	case to == nil && h != nil:
		d.removeHandler(h)
	case to == nil:
	case h != nil:
		return badArgument("the channel has one with that number").in(c.engine.rank, op)
	default:
		if d.handlers[c.scope] == nil {
			d.handlers[c.scope] = &handlerSet{scope: c.scope}
		}
		h = &handler{scope: c.scope, id: id, to: to, queue: queueOf(to), known: map[*link]struct{}{}}
		if _, h.borrows = to.(Borrower); !h.borrows {
			h.pool = c.pool
		}
		d.handlers[c.scope].byID[id] = h
	}
	return nil
}

func badHandler(id int) *cause {
	if uint(id) >= MaxHandlers {
		return badArgument("handler %d is outside 0 to %d", id, MaxHandlers-1)
	}
	return nil
}

// handler returns nil if there is none.
func (d *device) handler(scope uint64, id int) *handler {
	set := d.lastHandlers
	if set == nil || set.scope != scope {
		set = d.handlers[scope]
		d.lastHandlers = set
	}
	if set == nil || uint(id) >= MaxHandlers {
		return nil
	}
	return set.byID[id]
}

func (d *device) removeHandler(h *handler) {
	set := d.handlers[h.scope]
	if set.byID[h.id] = nil; set.byID == [MaxHandlers]*handler{} {
		delete(d.handlers, h.scope)
		d.lastHandlers = nil
	}
	for l := range h.known {
		l.post(control(verbUnknown, h.scope, uint64(h.id)), nil)
		l.loopBack()
	}
	h.known = nil
	h.turnAway(refusedHandler)
}

// turnAway refuses the orders that wait.
func (h *handler) turnAway(why verdict) {
	waiting := h.waiting
	h.waiting = nil
	for _, s := range waiting {
		l := s.link
		s.answer(why, 0)
		l.loopBack()
	}
}

// turnAwayAll is for a device that has begun to close.
func (d *device) turnAwayAll() {
	for _, set := range d.handlers {
		for _, h := range set.byID {
			if h != nil {
				h.turnAway(refusedClosed)
			}
		}
	}
}

// admit starts the order s now, or once there is room.
func (h *handler) admit(s *service) {
	h.waiting = append(h.waiting, s)
	h.vacate(0)
}

// vacate frees room, and admits the orders that then fit.
func (h *handler) vacate(cost int) {
	if h.occupied -= cost; h.admitting {
		return
	}
	h.admitting = true
	n := 0
	for ; n < len(h.waiting) && h.occupied < handlerRoom && h.waiting[n].link.dev.stopped == nil; n++ {
		s := h.waiting[n]
		l := s.link
		h.waiting[n] = nil
		h.occupied += s.cost()
		s.start()
		l.loopBack()
	}
	if n < len(h.waiting) {
		h.waiting = h.waiting[n:]
	} else {
		h.waiting = h.waiting[:0]
	}
	h.admitting = false
}

// activate delivers the leading eager active messages that share a sender and a
// handler, and returns how many. It returns zero if the first is malformed.
func (l *link) activate(burst []transport.Message) (n int) {
	d, first := l.dev, burst[0].Header
	h := d.handler(first.A, int(signatureOf(first)))
	if h == nil || d.closing {
		if l.repay(first.A, 0, eagerCost(len(burst[0].Payload))) { // Its sender will report it.
			l.settle()
		}
		return 1
	}
	source, in := int(keyOf(first).Source), d.inlet(h.queue)
	for ; n < len(burst); n++ {
		m := &burst[n]
		if m.Header.A != first.A || m.Header.C != first.C || int64(m.Header.B) < 0 || len(m.Payload) > maxEager {
			break
		}
		en, size := in.add(), len(m.Payload)
		en.Source, en.Tag, en.Count, en.ID = source, int(m.Header.B), size, uint64(h.id)
		en.to, en.link, en.amount = h.to, l, eagerCost(size)
		if h.borrows {
			en.Data = d.lent.take(size)
		} else {
			en.Data, en.Packet = d.allocate(h.pool, size)
		}
		quick.Copy(en.Data, m.Payload)
	}
	in.close()
	l.taken += reported(first.A) * uint64(n)
	return n
}

// allocate returns memory for an arrival: a packet of the pool, if there is one
// that fits, and otherwise the collector's. It is aligned for any element type, and
// holds anything until the arrival has overwritten it.
func (d *device) allocate(pool *packetpool.Pool, size int) ([]byte, *packetpool.Packet) {
	const slabSize, small = 8 << 10, 256
	if pool != nil && size <= pool.PacketSize() {
		if p := pool.Get(); p != nil {
			return p.Bytes()[:size], p
		}
	}
	if size > small {
		return proc.Uncleared(size), nil
	}
	if size > len(d.slab) {
		d.slab = make([]byte, slabSize)
	}
	b := d.slab[:size:size] // Small arrivals share an allocation.
	d.slab = d.slab[(size+7)&^7:]
	return b, nil
}

// A loan is memory for the events of one batch of calls.
type loan []byte

func (l *loan) take(size int) []byte {
	at := len(*l)
	if at+size > cap(*l) { // Earlier events keep the old array.
		const most = 1 << 20
		*l, at = make(loan, 0, (max(min(2*cap(*l), most), 2*size)+7)&^7), 0
	}
	*l = (*l)[:(at+size+7)&^7]
	return (*l)[at : at+size : at+size]
}
