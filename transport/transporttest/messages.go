package transporttest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// edges returns the payload sizes around each limit and each power of two.
func edges(l transport.Limits) []int {
	var sizes []int
	add := func(n int) { sizes = append(sizes, n-1, n, n+1) }
	add(l.Inline)
	add(l.Eager)
	add(l.Send)
	for n := 1; n < l.Send; n *= 2 {
		add(n)
	}
	return slices.DeleteFunc(sizes, func(n int) bool { return n < 0 || n > l.Send })
}

// mix returns mostly small sizes, with the largest among them.
func mix(l transport.Limits) []int {
	return []int{8, 0, l.Inline, 1, min(l.Inline+1, l.Send), 8, l.Send, 8, l.Eager / 7, 3, 8}
}

// crossfire has each endpoint send n messages to each other, all at once.
func (j *job) crossfire(n int, sizes ...int) {
	parts := tasks{}
	for _, e := range j.endpoints {
		var part []task
		for _, other := range j.endpoints {
			if other != e {
				part = append(part, e.stream(other, n, sizes...), e.expect(other, n))
			}
		}
		parts[e] = all(part...)
	}
	j.together(parts)
}

// clog sends to a connected peer that does not poll, until the way is full.
func (e *endpoint) clog(to *endpoint, size int) {
	const bound, refusals = 256 << 20, 100
	queued, refused := 0, 0
	e.job.drive(func() bool {
		for e.send(to, size, false) != transport.Retry {
			queued, refused = queued+size+24, 0
			if queued > bound {
				require.Fail(e.job, "the queue to a stalled peer has no bound")
			}
		}
		refused++
		return refused == refusals
	}, e)
}

func testLimits(j *job) {
	for _, j.inline = range []int{-1, 0, 16, 1 << 30} {
		a, b := j.pair()
		l := a.limits
		assert.NotEmpty(j, j.backend.Name)
		assert.NotEqual(j, a.dev.Address(), b.dev.Address())
		assert.Equal(j, l, b.limits, "devices with equal settings")
		assert.True(j, l.Send > 0 && min(l.Inline, l.Eager) >= 0 && max(l.Inline, l.Eager) <= l.Send, "%+v", l)
		assert.Zero(j, l.Ops&^allOps, "unknown operations")
		if j.inline >= 0 {
			assert.LessOrEqual(j, l.Inline, j.inline)
		}
		j.check()
		j.crossfire(len(edges(l)), edges(l)...)
	}
}

func testSizes(j *job) {
	for _, payload := range []int{1 << 10, 64 << 10} {
		j.pool.PacketSize = payload + transport.PacketOverhead
		a, _ := j.pair()
		sizes := edges(a.limits)
		for n := range min(a.limits.Send, 1<<10) {
			sizes = append(sizes, n)
		}
		j.crossfire(len(sizes), sizes...)
	}
}

func testFlood(j *job) {
	a, _ := j.pair()
	j.crossfire(5000, mix(a.limits)...)
	j.drive(elapsed(settle), j.endpoints...) // Nothing arrives twice.
}

func testManySenders(j *job) {
	const n = 500
	es := j.startAll(maxEndpoints)
	sink, parts := es[0], tasks{}
	var arrivals []task
	for _, e := range es[1:] {
		parts[e] = e.stream(sink, n, mix(e.limits)...)
		arrivals = append(arrivals, sink.expect(e, n))
	}
	parts[sink] = all(arrivals...)
	j.together(parts)
}

func testConnectAtOnce(j *job) {
	for _, n := range []int{2, 2, 2, 2, 5} {
		j.startAll(n)
		j.crossfire(20, 8)
	}
	// Once more in lockstep, so that both have posted before either polls.
	es := j.startAll(2)
	j.drive(all(es[0].stream(es[1], 20, 8), es[1].stream(es[0], 20, 8)), es...)
	j.drain(es...)
}

func testPeerStartsLate(j *job) {
	// A back end may treat the lower and the higher number differently.
	for first := range 2 {
		es := j.openAll(2)
		early, late := es[first], es[1-first]
		early.start()
		sending, waited := early.stream(late, 10, 8), elapsed(settle)
		j.drive(func() bool { sending(); return waited() }, early)
		late.start()
		j.together(tasks{early: sending, late: late.expect(early, 10)})
	}
}

// A rank's devices share its pool and its heap.
func testReplicas(j *job) {
	const ranks, replicas = 2, 2
	for range ranks {
		c := j.config(ranks)
		for c.Index = range replicas {
			j.open(c)
		}
	}
	for _, e := range j.endpoints {
		e.start()
	}
	j.crossfire(300, mix(j.endpoints[0].limits)...)
}

func testBackpressure(j *job) {
	a, b := j.pair()
	for _, size := range []int{a.limits.Send, min(1000, a.limits.Send)} {
		a.clog(b, size)
		j.drive(a.stream(b, 100, size), a, b)
		j.drain(a, b)
	}
}

func testStalledPeer(j *job) {
	es := j.startAll(4)
	a, b, stalled, absent := es[0], es[1], es[2], es[3]
	j.exchange(a, stalled)
	a.clog(stalled, a.limits.Send)
	a.send(absent, 8, false) // Leaves a connection half made.

	const n = 500
	sizes := mix(a.limits)
	j.together(tasks{
		a: all(a.stream(b, n, sizes...), a.expect(b, n)),
		b: all(b.stream(a, n, sizes...), b.expect(a, n)),
	})
	j.drain(es...)
}

func testTinyPool(j *job) {
	j.pool.Limit, j.pool.Reserve = 8, 4
	es := j.startAll(3)
	j.crossfire(1000, mix(es[0].limits)...)

	for _, e := range es {
		e.close()
	}
	for _, e := range es {
		assert.Len(j, hoard(e.config.Packets.GetReserved), j.pool.Limit, "packets in the pool after Close")
	}
}

// Messages arrive although the receiver's engine holds every packet it can get.
func testReceiveReserve(j *job) {
	j.pool.Limit, j.pool.Reserve = 8, 4
	a, b := j.pair()
	hoard(b.config.Packets.Get)
	j.together(tasks{a: a.stream(b, 200, mix(a.limits)...), b: b.expect(a, 200)})
}

func hoard(get func() *packetpool.Packet) []*packetpool.Packet {
	var packets []*packetpool.Packet
	for p := get(); p != nil; p = get() {
		packets = append(packets, p)
	}
	return packets
}

func testSendFromHandler(j *job) {
	const n, inFlight = 1000, 20
	a, b := j.pair()
	sizes := mix(a.limits)
	// echo answers each message from the handler, or later if that is refused.
	echo := func(e, other *endpoint, owed int) task {
		left, arrived := n, e.expect(other, n)
		answer := func() bool {
			for owed > 0 && left > 0 && e.send(other, sizes[left%len(sizes)], left%2 == 0) != transport.Retry {
				owed--
				left--
			}
			return left == 0
		}
		e.onMessage = func(*endpoint) { owed++; answer() }
		return all(answer, arrived)
	}
	j.together(tasks{a: echo(a, b, inFlight), b: echo(b, a, 0)})
}

func testHeld(j *job) {
	a, b := j.pair()
	// hold sends a burst until a message is held, and reports whether one was.
	hold := func() bool {
		for range 64 {
			if a.send(b, 8, true) == transport.Held {
				return true
			}
		}
		return false
	}
	arrive := func() { j.drive(b.expect(a, a.peer(b).sent-b.peer(a).received), b) }

	if hold() { // It leaves with the next Poll.
		a.poll()
		arrive()
	}
	j.drain(a, b)
	if hold() && a.send(b, 8, false) == transport.Done { // Or with a message that is not held.
		arrive()
	}
	j.drain(a, b)
	if hold() && a.dev.Arm() { // It ends the next Sleep.
		j.drive(j.sleeper(a))
	}
	j.drain(a, b)
	awake := j.asleep(a)
	if !hold() { // Or the current one.
		a.dev.Wake()
	}
	j.drive(awake)
	j.drain(a, b)
}

func testNoAllocation(j *job) {
	a, b := j.pair()
	sizes := mix(a.limits)
	round := func() {
		for i, size := range sizes {
			j.drive(func() bool { return a.send(b, size, i%2 == 0) != transport.Retry }, a, b)
		}
		j.drain(a, b)
		j.drive(func() bool { return b.send(a, 8, false) != transport.Retry }, a, b)
		j.drain(a, b)
	}
	for range 50 { // Queues reach their size.
		round()
	}
	assert.Zero(j, testing.AllocsPerRun(50, round), "allocations per %d messages", len(sizes)+1)
}

// An endpoint answers one whose address it lacks, and cannot call it first.
func testUnknownCaller(j *job) {
	es := j.openAll(3)
	callee, caller, stranger := es[0], es[1], es[2]
	callee.dev.Start(callee.self, transport.PeerList([][]byte{callee.dev.Address(), nil, nil}))
	caller.start()
	stranger.start()
	j.exchange(caller, callee)

	j.mayGoDown = true
	j.drive(func() bool {
		assert.Equal(j, transport.Retry, callee.send(stranger, 8, false))
		return callee.peer(stranger).down
	}, callee)
}
