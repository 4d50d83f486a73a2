package transporttest

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport"
)

// complete has a do work and then send b a message, on whose arrival the results
// must be in place: check runs inside b's handler.
func (j *job) complete(a, b *endpoint, work task, check func()) {
	b.onMessage = func(*endpoint) { check() }
	j.together(tasks{a: work.then(a.stream(b, 1, 0)), b: b.expect(a, 1)})
	b.onMessage = nil
}

// copied checks one side of a Read or Write against what was to be copied.
func (j *job) copied(t transport.Transfer, side string, got, want []byte) {
	assert.True(j, bytes.Equal(got, want), "%s of %d bytes leaves wrong %s bytes", opNames[t.Op], len(want), side)
}

func testCopies(j *job) {
	for _, op := range j.offered(copyOps) {
		a, b := j.pair()
		for _, here := range kinds {
			for _, there := range kinds {
				for _, size := range []int{0, 1, 7, 4095, 4097, a.limits.Send + 1, 256<<10 + 3} {
					j.copyOnce(op, a, b, here, there, size)
				}
			}
			j.copyOnce(op, b, a, here, here, 3<<20+5)
		}
	}
}

// copyOnce copies between the middles of two new regions.
func (j *job) copyOnce(op transport.Op, a, b *endpoint, here, there kind, size int) {
	const localAt, remoteAt, slack = 3, 5, 11
	local, remote := a.buffer(here, size+slack, 0), b.buffer(there, size+slack, op)
	t := between(op, local, remote)
	t.Local, t.Offset = local.bytes[localAt:][:size], remoteAt
	far, want := remote.bytes[remoteAt:][:size], pattern(size, size)
	copy(source(op, t.Local, far), want)

	finished := a.transfer(t).then(do(func() { j.copied(t, "local", t.Local, want) }))
	j.complete(a, b, finished, func() { j.copied(t, "remote", far, want) })
	require.True(j, local.untouched(localAt, size) && remote.untouched(remoteAt, size),
		"%s of %d bytes, in %s here and %s there, touches other bytes", opNames[op], size, here, there)
	local.deregister()
	remote.deregister()
}

func testReadOnlySource(j *job) {
	const size = 64 << 10
	want := pattern(0, size)
	for _, op := range j.offered(copyOps) {
		a, b := j.pair()
		mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		require.NoError(j, err)
		j.cleanups = append(j.cleanups, func() error { return unix.Munmap(mem) })
		copy(mem, want)
		require.NoError(j, unix.Mprotect(mem, unix.PROT_READ))

		var local, remote *buffer
		if op == transport.Read {
			local, remote = a.buffer(ordinary, size, 0), &buffer{owner: b, bytes: mem, region: b.register(mem, op)}
		} else {
			local, remote = &buffer{owner: a, bytes: mem, region: a.register(mem, 0)}, b.buffer(ordinary, size, op)
		}
		t := between(op, local, remote)
		j.complete(a, b, a.transfer(t), func() { j.copied(t, "remote", remote.bytes, want) })
		j.copied(t, "local", local.bytes, want)
	}
}

// Both sides post more transfers than a queue is likely to take, among messages.
func testManyTransfers(j *job) {
	const n, size = 300, 1001
	want := pattern(0, n*size)
	for _, op := range j.offered(copyOps) {
		es := j.startAll(2) // A transfer may be what makes the connection.
		parts := tasks{}
		var buffers []*buffer
		for i, e := range es {
			other := es[1-i]
			local, remote := e.buffer(kinds[i], n*size, 0), other.buffer(kinds[i], n*size, op)
			buffers = append(buffers, local, remote)
			copy(source(op, local.bytes, remote.bytes), want)
			var part []task
			for at := 0; at < n*size; at += size {
				t := between(op, local, remote)
				t.Local, t.Offset = local.bytes[at:][:size], uint64(at)
				part = append(part, e.transfer(t))
			}
			part = append(part, e.stream(other, n, mix(e.limits)...))
			parts[e] = all(all(part...).then(e.stream(other, 1, 0)), e.expect(other, n+1))
		}
		j.together(parts)
		for _, b := range buffers {
			assert.True(j, bytes.Equal(b.bytes, want) && b.untouched(0, n*size), "%d of %s leave wrong bytes", n, opNames[op])
		}
	}
}

// All of a transfer's calls are made from the handler, which a stream of
// messages keeps calling.
func testPostFromHandler(j *job) {
	const size = 10_000
	want := pattern(0, size)
	for _, op := range j.offered(copyOps) {
		a, b := j.pair()
		local, remote := &buffer{owner: a, bytes: make([]byte, size)}, b.buffer(ordinary, size, op)
		copy(source(op, local.bytes, remote.bytes), want)

		register := task(func() bool {
			region, err := a.dev.Register(local.bytes, 0)
			local.region = region
			return err == nil
		})
		transfer := sequence(1, func(int) task { return a.transfer(between(op, local, remote)) })
		steps, done := register.then(transfer).then(do(local.deregister)), false
		a.onMessage = func(*endpoint) { done = steps() }
		j.drive(func() bool {
			if b.peer(a).sent == a.peer(b).received {
				b.send(a, 8, false)
			}
			return done
		}, a, b)

		j.exchange(a, b)
		assert.True(j, bytes.Equal(local.bytes, want) && bytes.Equal(remote.bytes, want), "%s leaves wrong bytes", opNames[op])
	}
}

// Two peers add to one word, and no value is fetched twice.
func testFetchAdd(j *job) {
	const n, at, start, addend uint64 = 100, 2 * wordSize, 1<<64 - 50, 1<<32 + 1
	for _, op := range j.offered(transport.FetchAdd) {
		for _, k := range kinds {
			es := j.startAll(3)
			target := es[0]
			remote := target.buffer(k, 4*wordSize, op)
			binary.NativeEndian.PutUint64(remote.bytes[at:], start)

			parts := tasks{target: all(target.expect(es[1], 1), target.expect(es[2], 1))}
			var fetched [2][]uint64
			for i, e := range es[1:] {
				t := between(op, e.buffer(k, wordSize, 0), remote)
				t.Offset, t.Operand = at, addend
				note := do(func() { fetched[i] = append(fetched[i], binary.NativeEndian.Uint64(t.Local)) })
				parts[e] = sequence(int(n), func(int) task { return e.transfer(t).then(note) }).then(e.stream(target, 1, 0))
			}
			j.together(parts)

			var want []uint64
			for i := range 2*n + 1 {
				want = append(want, start+i*addend)
			}
			got := append(slices.Concat(fetched[:]...), binary.NativeEndian.Uint64(remote.bytes[at:]))
			slices.Sort(want)
			slices.Sort(got)
			assert.Equal(j, want, got, "the values that a word in %s went through", k)
			assert.True(j, remote.untouched(int(at), wordSize), "FetchAdd touches other bytes")
		}
	}
}

func testCompareSwap(j *job) {
	const at, first, second = wordSize, 0x0102030405060708, 0xf1f2f3f4f5f6f7f8
	for _, op := range j.offered(transport.CompareSwap) {
		a, b := j.pair()
		for _, k := range kinds {
			local, remote := a.buffer(k, wordSize, 0), b.buffer(k, 3*wordSize, op)
			binary.NativeEndian.PutUint64(remote.bytes[at:], first)
			for _, step := range []struct{ compare, before, after uint64 }{
				{first + 1, first, first},
				{first + 1<<32, first, first},
				{first, first, second},
				{first, second, second},
			} {
				t := between(op, local, remote)
				t.Offset, t.Compare, t.Operand = at, step.compare, second
				j.complete(a, b, a.transfer(t), func() {
					assert.Equal(j, step.after, binary.NativeEndian.Uint64(remote.bytes[at:]), "the word, after %x", step)
				})
				assert.Equal(j, step.before, binary.NativeEndian.Uint64(local.bytes), "the former value, after %x", step)
			}
			assert.True(j, local.untouched(0, wordSize) && remote.untouched(at, wordSize), "CompareSwap touches other bytes")
		}
	}
}

func testRegionKeptAlive(j *job) {
	for _, op := range j.offered(allOps) {
		a, _ := j.pair()
		b := a.buffer(ordinary, 64<<10, op)
		memory := weak.Make(&b.bytes[0])
		runtime.GC()
		assert.NotNil(j, memory.Value(), "memory registered for %s was collected", opNames[op])
	}
}
