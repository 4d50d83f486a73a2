package progress

import (
	"encoding/binary"

	"github.com/gompi/gompi/transport"
)

// A lease lets a link use a peer's memory without the peer's help.
//
// The peer grants one when it first serves an order for that memory, and recalls it
// before it revokes the back end's key. So the back end never sees a bad key or
// range, which would cost an RDMA connection its life. A bye ends a link's leases
// in both directions: its sender has none in use, and none is used after it.
type lease struct {
	key    Key
	size   uint64
	access Access
	// ops are those that the back end may do with remote.
	ops    transport.Op
	remote transport.Key
	// mapped is the memory itself, if this process can address it.
	mapped []byte
	// users counts the orders that the back end is working on.
	users    int
	recalled bool
}

// oneSided is a link's state for active messages and remote operations.
type oneSided struct {
	// The last route and lease that were looked up come first.
	lastRoute *route
	lastLease *lease
	routes    map[uint64]*route
	leases    map[Key]*lease
	grants    map[Key]grant
	// orders counts those that have not ended, and carried those of them that the
	// back end works on.
	orders, carried int
	// parted is set once the peer has said bye.
	parted bool
}

// A grant is a lease, as the memory's owner knows it.
type grant struct {
	memory   *Memory
	exposure *exposure
}

// remoteOps returns the operations that the back end can do for an order. Only one
// that can read also knows when a write has landed. Its atomic operations must
// exclude the processor's, which other links use on the same word.
func (l *link) remoteOps() transport.Op {
	ops := l.limits.Ops
	if ops&Read == 0 {
		return 0
	}
	if !l.limits.CoherentAtomics {
		ops &^= Atomic
	}
	return ops
}

// grant gives the peer a lease on m, which the caller holds, unless it has one or
// could not use it.
func (l *link) grant(m *Memory) {
	if _, has := l.grants[m.key]; has || l.parted || len(m.buf) == 0 || !l.loop && m.access&l.remoteOps() == 0 {
		return
	}
	x := m.expose(l)
	if x == nil {
		return
	}
	if l.grants == nil {
		l.grants = map[Key]grant{}
	}
	m.holders.Add(1)
	l.grants[m.key], x.lessees[l] = grant{m, x}, struct{}{}
	b := makeBody(uint64(len(m.buf)), uint64(m.access), x.region.Key)
	l.post(control(verbLease, uint64(m.key), 0), &b)
}

// returned ends a grant, if the link has it.
func (l *link) returned(key Key) {
	if g, ok := l.grants[key]; ok {
		delete(l.grants, key)
		delete(g.exposure.lessees, l)
		g.memory.release()
	}
}

// leased takes a lease from the peer, and reports whether it made sense.
func (l *link) leased(key Key, b *body) bool {
	size, access, remote := b.fields()
	if l.parted || l.leases[key] != nil {
		return l.parted
	}
	le := &lease{key: key, size: size, access: Access(access), ops: Access(access) & l.remoteOps(), remote: remote}
	if l.loop {
		if g, ok := l.grants[key]; ok {
			le.mapped, le.ops = g.memory.buf, 0
		}
	} else if m, ok := backEnd(l.port).(transport.Mapper); ok {
		if mapped := m.Map(l.endpoint, remote); uint64(len(mapped)) == size && (le.access&Atomic == 0 || aligned(mapped)) {
			le.mapped = mapped
		}
	}
	if l.leases == nil {
		l.leases = map[Key]*lease{}
	}
	l.leases[key], l.lastLease = le, le
	return true
}

// lease returns nil if the link has none for the key.
func (l *link) lease(key Key) *lease {
	if le := l.lastLease; le != nil && le.key == key {
		return le
	}
	l.lastLease = l.leases[key]
	return l.lastLease
}

// recalled gives a lease back, once it is not in use.
func (l *link) recalled(key Key) {
	if le := l.leases[key]; le != nil {
		delete(l.leases, key)
		l.lastLease, le.recalled = nil, true
		l.giveBack(le)
	}
}

func (l *link) giveBack(le *lease) {
	if le.recalled && le.users == 0 {
		l.post(control(verbReturn, uint64(le.key), 0), nil)
	}
}

// part ends the link's leases and grants, when the peer has said bye.
func (l *link) part() {
	l.parted, l.leases, l.lastLease = true, nil, nil
	for key := range l.grants {
		l.returned(key)
	}
}

// carry has the back end do the order, and reports whether it could start.
func (ord *order) carry(le *lease) bool {
	l, op, local := ord.link, ord.action.needs(), ord.data
	if ord.action.atomic() {
		local = ord.word[:]
	}
	if le.ops&op == 0 || len(local) == 0 {
		return false
	}
	// As one that is received, the transfer delays this side's bye.
	o := l.newPart(ord, kindReceive, local)
	t := l.newTransfer(o)
	if !t.register(0) {
		l.endTransfer(t)
		o.home.lock.Lock()
		o.conclude(new(Event), nil)
		o.home.unlock()
		return false
	}
	ord.lease, ord.open, t.order, t.key = le, 1, ord, le.remote
	le.users++
	l.carried++
	t.claim()
	l.carry(t, 0, len(local), op)
	return true
}

// carried follows up on the back end's work. It reports whether the order goes on,
// because that was refused or a notification is due.
func (ord *order) carried() bool {
	l, le := ord.link, ord.lease
	ord.lease = nil
	le.users--
	l.giveBack(le)
	goesOn := ord.err == nil && (ord.refused || ord.notifies)
	switch {
	case goesOn && l.parted:
		ord.err, goesOn = refusedClosed.cause(l.rank, 0).in(l.dev.engine.rank, ord.String()), false
	case goesOn:
		if !ord.refused {
			ord.action = actNotify
		}
		ord.send(len(ord.data) < l.eagerBelow, nil)
	case ord.err == nil && ord.result != nil:
		*ord.result = binary.NativeEndian.Uint64(ord.word[:])
	}
	if l.carried--; l.owesAnswer {
		l.answerBye()
	}
	return goesOn
}
