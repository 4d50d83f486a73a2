package progress

import (
	"bytes"
	"sync"

	"github.com/gompi/gompi/transport"
)

// A service is an order at its target. The device's lock guards it.
type service struct {
	link *link
	terms
	// offers describe its parts, and data is what came with it.
	offers, data []byte
	// handler is set if it notifies one, with event.
	handler *handler
	event   Event
	// memory is held from the start to the answer.
	memory *Memory
	// open counts the parts that are moving.
	open   int
	failed bool
}

var services = sync.Pool{New: func() any { return new(service) }}

func (s *service) String() string { return "serve a remote operation" }

// ordered takes an order, and reports whether it made sense.
func (l *link) ordered(h transport.Header, payload []byte) bool {
	t, offers, data, ok := parseOrder(payload)
	if !ok || int64(h.B) < 0 {
		return false
	}
	s := services.Get().(*service)
	s.link, s.terms, s.offers, s.data = l, t, append(s.offers, offers...), data
	if t.notifies {
		s.handler = l.dev.handler(h.A, int(signatureOf(h)))
	}
	switch {
	case l.dev.closing:
		s.answer(refusedClosed, 0)
	case !t.notifies:
		s.start()
	case s.handler == nil:
		s.answer(refusedHandler, 0)
	default:
		s.event.Status = Status{Source: int(keyOf(h).Source), Tag: int(h.B), Count: int(t.size)}
		s.event.ID = uint64(s.handler.id)
		if _, told := s.handler.known[l]; !told {
			s.handler.known[l] = struct{}{}
			l.post(control(verbKnown, h.A, s.event.ID), nil)
		}
		if s.handler.occupied >= handlerRoom || s.handler.admitting {
			s.data = bytes.Clone(data) // It outlives the poll.
		}
		s.handler.admit(s)
	}
	return true
}

// cost is what the order takes of its handler's room. That must hold as many as a
// [Sync] waits for, which takes none before.
func (s *service) cost() int {
	cost := envelopeCost
	if s.action == actMessage {
		cost += len(s.data)
		for i := range len(s.offers) / len(body{}) {
			_, size, _ := offerAt(s.offers, i).fields()
			cost += int(size)
		}
	}
	if q := s.handler.queue; q != nil && q.least > 1 {
		return min(cost, handlerRoom/q.least)
	}
	return cost
}

// start carries the order out, or refuses it.
func (s *service) start() {
	l, d := s.link, s.link.dev
	var place []byte
	if s.action == actMessage {
		place, s.event.Packet = d.allocate(s.handler.pool, int(s.size))
	} else {
		v, size := refusedKey, uint64(0)
		if s.memory = d.engine.hold(s.key); s.memory != nil {
			size = uint64(len(s.memory.buf))
			v = s.check(size, s.memory.access)
		}
		if v == granted && s.action.atomic() && s.offset%wordSize != 0 {
			v = refusedAccess
		}
		if v != granted {
			if s.handler != nil {
				s.handler.occupied -= s.cost()
			}
			s.answer(v, size)
			return
		}
		l.grant(s.memory)
		place = s.memory.buf[s.offset:][:s.size:s.size]
	}
	if s.action.atomic() {
		s.answer(granted, s.apply(place))
		return
	}

	// A service delays its link's bye, as a transfer that it receives does.
	l.inbound++
	s.event.Data, s.open = place, 1
	copy(place, s.data)
	for i := range len(s.offers) / len(body{}) {
		offer, buf := offerAt(s.offers, i), place
		id, size, key := offer.fields()
		if i > 0 || s.inline {
			buf, _ = d.allocate(nil, int(size))
			s.event.Parts = append(s.event.Parts, buf)
		}
		if s.open++; s.action == actGet {
			l.supply(l.newPart(s, kindSend, buf), id, key)
		} else {
			l.accept(l.newPart(s, kindReceive, buf), offer)
		}
	}
	s.partEnded(nil)
}

// supply sends all of o to the peer's transfer id, by writing if there is a key.
func (l *link) supply(o *op, id uint64, key transport.Key) {
	if o.size == 0 {
		l.post(control(verbMoved, id, 0), nil)
		o.complete()
		return
	}
	whole := makeBody(0, uint64(o.size), key)
	l.accepted(l.newTransfer(o).id, id, &whole)
}

func (s *service) partEnded(err error) {
	s.failed = s.failed || err != nil
	if s.open--; s.open > 0 {
		return
	}
	l, h := s.link, s.handler
	l.inbound--
	if h != nil && !s.failed {
		l.dev.signal(h.to, &s.event, debt{l, h, s.cost()})
	} else if s.event.Packet != nil {
		s.event.Packet.Release()
	}
	s.answer(granted, 0) // A part fails only when its device stops, and sends nothing more.
}

// answer ends the service.
func (s *service) answer(v verdict, value uint64) {
	l := s.link
	if s.notifies && s.inline && l.repay(0, 0, eagerCost(int(s.size))) {
		l.settle()
	}
	h := control(verbAnswer, s.ticket, value)
	h.C |= uint64(v) << 32
	if l.post(h, nil); s.memory != nil {
		s.memory.release()
	}
	*s = service{offers: s.offers[:0]}
	services.Put(s)
}
