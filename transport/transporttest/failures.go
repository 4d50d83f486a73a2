package transporttest

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
)

// badSize is the size of the region that mistakes are aimed at.
const badSize = 256

// mistakes each spoil a transfer that was valid.
var mistakes = []struct {
	name  string
	ops   transport.Op
	spoil func(t *transport.Transfer, remote *buffer)
}{
	{"an unknown key", allOps, func(t *transport.Transfer, _ *buffer) { t.Remote.ID ^= 0x5a5a5a5a5a5a5a5a }},
	{"a range across the end", copyOps, func(t *transport.Transfer, _ *buffer) { t.Offset = badSize - wordSize + 1 }},
	{"a range past the end", allOps, func(t *transport.Transfer, _ *buffer) { t.Offset = badSize }},
	{"a range that wraps around", allOps, func(t *transport.Transfer, _ *buffer) { t.Offset = math.MaxUint64 - wordSize + 1 }},
	{"a misaligned word", atomicOps, func(t *transport.Transfer, _ *buffer) { t.Offset = wordSize / 2 }},
	{"a key for other operations", allOps, func(t *transport.Transfer, remote *buffer) {
		// Verbs has one permission for both atomic operations.
		others := remote.owner.limits.Ops & copyOps &^ t.Op
		t.Remote = remote.owner.register(remote.bytes, others).Key
	}},
	{"a key for local use", allOps, func(t *transport.Transfer, remote *buffer) {
		t.Remote = remote.owner.register(remote.bytes, 0).Key
	}},
	{"a revoked key", allOps, func(_ *transport.Transfer, remote *buffer) { remote.deregister() }},
	{"a revoked key to memory registered anew", allOps, func(t *transport.Transfer, remote *buffer) {
		remote.deregister()
		remote.owner.register(remote.bytes, t.Op)
	}},
}

// probe describes an operation on one word that shows if it happens: a Read or
// an atomic operation overwrites local, and all but a Read change blank memory.
func probe(op transport.Op, local, remote *buffer) transport.Transfer {
	fill(local.bytes, poison)
	t := between(op, local, remote)
	t.Operand, t.Compare = 1, blank*0x0101010101010101
	return t
}

func testBadAccess(j *job) {
	j.mayGoDown = true
	for _, op := range j.offered(allOps) {
		for _, k := range kinds {
			for _, mistake := range mistakes {
				if mistake.ops&op == 0 {
					continue
				}
				what := fmt.Sprintf("%s of %s with %s", opNames[op], k, mistake.name)
				a, b := j.pair()
				local, remote := a.buffer(k, wordSize, 0), b.buffer(k, badSize, op)

				// A valid transfer comes first, for the sake of caches of keys.
				j.complete(a, b, a.transfer(probe(op, local, remote)), func() { fill(remote.bytes, blank) })
				t := probe(op, local, remote)
				mistake.spoil(&t, remote)

				var result error
				j.drive(a.attempt(t, func(err error) { result = err }), a, b)
				// Only a Write can finish before its target has seen it.
				require.True(j, result != nil || op == transport.Write, "%s succeeds", what)
				require.True(j, remote.untouched(0, 0), "%s touches remote memory", what)
				if !errors.Is(result, transport.ErrAccess) {
					j.drive(a.lost(b), a, b)
				}
				j.drive(elapsed(settle/100), a, b)
				require.True(j, remote.untouched(0, 0), "%s touches remote memory", what)
				require.True(j, filled(local.bytes, poison), "%s touches local memory", what)
			}
		}
	}
}

// bigSize takes more than one Poll, and more than a socket's buffer, to move.
const bigSize = 2 << 20

// revokeInUse has a target call revoke while a peer copies without pause. What
// the target then writes into the region must neither be read nor overwritten.
func (j *job) revokeInUse(revoke func(*buffer)) {
	j.mayGoDown = true
	for _, op := range j.offered(copyOps) {
		for _, k := range kinds {
			a, b := j.pair()
			local, remote := a.buffer(k, bigSize, 0), b.buffer(k, bigSize, op)
			t := between(op, local, remote)

			var failure error
			repeat := sequence(math.MaxInt, func(int) task {
				return a.attempt(t, func(err error) { failure = err }).then(func() bool { return failure == nil })
			})
			j.together(tasks{
				a: a.transfer(t).then(a.stream(b, 1, 0)).then(func() bool { return repeat() || failure != nil }),
				b: b.expect(a, 1).then(do(func() {
					revoke(remote)
					fill(remote.bytes, poison)
				})),
			})
			assert.True(j, filled(remote.bytes, poison), "%s changes %s after its key was revoked", opNames[op], k)
			assert.Negative(j, bytes.IndexByte(local.bytes, poison), "%s reads %s after its key was revoked", opNames[op], k)
		}
	}
}

func testDeregisterInUse(j *job) { j.revokeInUse((*buffer).deregister) }

func testTargetCloses(j *job) { j.revokeInUse(func(b *buffer) { b.owner.close() }) }

func testInitiatorCloses(j *job) {
	j.mayGoDown = true
	for _, op := range j.offered(copyOps) {
		for _, k := range kinds {
			a, b := j.pair()
			local, remote := a.buffer(k, bigSize, 0), b.buffer(k, bigSize, op)
			j.drive(func() bool { return a.post(between(op, local, remote)) != nil }, a, b)
			a.poll()
			a.close()
			fill(local.bytes, poison)
			j.drive(b.lost(a), b)
			assert.True(j, filled(local.bytes, poison), "%s changes %s after Close", opNames[op], k)
			assert.Negative(j, bytes.IndexByte(remote.bytes, poison), "%s reads %s after Close", opNames[op], k)
		}
	}
}

func testDown(j *job) {
	j.mayGoDown = true
	es := j.startAll(5)
	sender, stranger, leaver, receiver, clogged := es[0], es[1], es[2], es[3], es[4]
	for _, way := range [][2]*endpoint{{sender, leaver}, {leaver, receiver}, {clogged, leaver}} {
		j.drive(all(way[0].stream(way[1], 3, 8), way[1].expect(way[0], 3)), es...)
	}
	clogged.clog(leaver, clogged.limits.Send)

	// The handler checks that these finish before Down, and Down comes once.
	var transfers []transport.Transfer
	for op := range opNames {
		if sender.limits.Ops&op != 0 {
			t := between(op, sender.buffer(ordinary, wordSize, 0), leaver.buffer(ordinary, wordSize, op))
			transfers = append(transfers, t)
		}
	}
	for _, t := range transfers {
		j.drive(func() bool { return sender.post(t) != nil }, sender)
	}
	leaver.close()

	j.together(tasks{
		sender:   sender.lost(leaver),
		receiver: receiver.lost(leaver),
		clogged:  clogged.lost(leaver),
		stranger: func() bool {
			stranger.send(leaver, 8, false)
			return stranger.peer(leaver).down
		},
	})
	survivors := []*endpoint{sender, stranger, receiver, clogged}
	for _, e := range survivors {
		assert.Equal(j, transport.Retry, e.send(leaver, 8, false))
	}
	for _, t := range transfers {
		assert.Nil(j, sender.post(t), "Post to a peer that is down")
	}
	j.drive(elapsed(settle), survivors...)
	j.exchange(sender, receiver)
	j.exchange(stranger, clogged)
}

func testWrongSecret(j *job) {
	j.mayGoDown = true
	// The outsider is numbered between the others, so it meets both roles in
	// making a connection.
	right := j.secret
	for _, j.secret = range []string{right, right[:len(right)-1] + "?", right} {
		j.open(j.config(3))
	}
	es := j.endpoints
	a, outsider, b := es[0], es[1], es[2]
	for _, e := range es {
		e.start()
	}
	var writes []transport.Transfer
	var exposed []*buffer
	if a.limits.Ops&transport.Write != 0 {
		exposed = append(exposed, a.buffer(shared, wordSize, transport.Write))
		writes = append(writes, probe(transport.Write, outsider.buffer(ordinary, wordSize, 0), exposed[0]))
	}

	gaveUp, waited := all(outsider.lost(a), b.lost(outsider)), elapsed(10*settle)
	j.drive(func() bool {
		outsider.send(a, 8, false)
		b.send(outsider, 8, false)
		for _, t := range writes {
			outsider.post(t)
		}
		return gaveUp() || waited()
	}, es...)
	j.exchange(a, b)

	assert.Zero(j, a.peer(outsider).received, "messages from an outsider")
	assert.Zero(j, outsider.peer(b).received, "messages to an outsider")
	for _, buf := range exposed {
		assert.True(j, buf.untouched(0, 0), "an outsider has written")
	}
}
