//go:build linux

package mlx5test

import "math/bits"

// Opcodes of requests.
const opWrite, opSend, opRead, opCompareSwap, opFetchAdd = 0x08, 0x0b, 0x10, 0x11, 0x12

// Kinds of completion.
const requestDone, receiveDone, requestFailed, receiveFailed = 0, 3, 13, 14

// Syndromes of failure.
const (
	localLength     = 0x01
	localOperation  = 0x02
	localProtection = 0x04
	flushed         = 0x05
	invalidRequest  = 0x12
	remoteAccess    = 0x13
	remoteOperation = 0x14
	retryExceeded   = 0x15
	notReady        = 0x16
)

// Asynchronous events.
const invalidRequestEvent, accessEvent = 2, 3

// Work carries out up to so many announced requests, of the queue pairs in turn.
// It reads each only now, as late as an adapter could.
func (d *Device) Work(most int) {
	for most > 0 && d.workOnce() {
		most--
	}
}

func (d *Device) workOnce() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for range d.pairs {
		d.turn = (d.turn + 1) % len(d.pairs)
		if q := d.pairs[d.turn]; q.done != q.rung {
			q.step()
			return true
		}
	}
	return false
}

func (q *qp) step() {
	const signal = 0x08
	d := q.device
	request, blocks := q.fetch(q.done)
	if len(request) < 16 || len(request) > maxDescriptor || blocks > q.rung-q.done || big.Uint32(request)>>8 != uint32(q.done) ||
		big.Uint32(request[4:]) != q.number<<8|uint32(len(request)/16) || big.Uint32(request[8:])&^signal != 0 {
		d.violation("request %d of queue pair %#x is %x", q.done, q.number, request)
		q.done, q.state = q.rung, failed
		return
	}
	if before := (q.entries - uint32(q.done)%q.entries) * 64; d.options.Defect == MissesWrap && before < uint32(len(request)) {
		clear(request[before:])
	}
	c := completion{kind: requestDone, opcode: request[3], counter: q.done}
	q.done += blocks
	switch {
	case q.state == failed:
		c.syndrome = flushed
	case d.failNext != 0:
		c.syndrome, d.failNext = d.failNext, 0
	default:
		c.syndrome = q.execute(request)
	}
	if c.syndrome != 0 {
		c.kind, q.state = requestFailed, failed
	}
	if c.syndrome != 0 || request[11]&signal != 0 {
		q.complete(c)
	}
}

// execute returns the request's syndrome, which is zero if it succeeds.
func (q *qp) execute(request []byte) byte {
	peer := q.device.qps[q.remote]
	if peer == nil || q.remoteLID != LID || peer.state < readyToReceive || peer.state == failed ||
		peer.remote != q.number || peer.receivePSN != q.sendPSN {
		return retryExceeded
	}
	switch opcode, segments := request[3], len(request)/16; {
	case opcode == opSend:
		return q.send(peer, [4]byte(request[12:]), request[16:])
	case opcode == opWrite && segments == 2, opcode == opRead && segments == 2:
		return 0 // No bytes, so no key.
	case opcode == opWrite && segments == 3:
		return q.transfer(peer, request[16:], request[32:], 0, remoteWrite)
	case opcode == opRead && segments == 3:
		return q.transfer(peer, request[16:], request[32:], localWrite, remoteRead)
	case (opcode == opCompareSwap || opcode == opFetchAdd) && segments == 4:
		return q.atomic(peer, opcode, request[16:], request[32:], request[48:])
	}
	return localOperation
}

func (q *qp) send(peer *qp, immediate [4]byte, segments []byte) byte {
	d := q.device
	var from span
	var inline []byte
	switch ok := false; {
	case len(segments) == 0:
	case segments[0]&0x80 != 0:
		if from.size = big.Uint32(segments) &^ (1 << 31); (4+int(from.size)+15)/16*16 != len(segments) {
			return localOperation
		}
		inline = segments[4:][:from.size]
	case len(segments) > 16:
		return localOperation
	default:
		if from, ok = d.data(segments, 0); !ok {
			return localProtection
		}
	}

	// An adapter would try again, but the back end promises never to need that.
	index, segment, ok := peer.device.take(peer.srq)
	if !ok {
		return notReady
	}
	c := completion{kind: receiveFailed, counter: index, length: from.size, immediate: immediate}
	to, ok := peer.device.data(segment, localWrite)
	switch {
	case peer.device.failReceive != 0:
		c.syndrome, peer.device.failReceive = peer.device.failReceive, 0
	case !ok:
		c.syndrome = localProtection
	case from.size > to.size:
		c.syndrome = localLength
	case inline != nil:
		d.deliver(to, inline, GarblesSends)
	default:
		d.move(to, from, GarblesSends)
	}
	if c.syndrome == 0 {
		c.kind = receiveDone
		peer.complete(c)
		return 0
	}
	peer.state = failed
	peer.complete(c)
	if c.syndrome == localLength {
		return invalidRequest
	}
	return remoteOperation
}

// expose translates a remote address segment at its target.
func (q *qp) expose(segment []byte, size, access uint32) (span, bool) {
	s, ok := q.device.reach(big.Uint32(segment[8:]), big.Uint64(segment), size, access)
	return s, ok && q.access&access != 0
}

// reject fails the target of a request, which learns of it by an event.
func (q *qp) reject(event uint32, syndrome byte) byte {
	q.state = failed
	q.device.async(native.AppendUint64(native.AppendUint64(nil, q.userHandle), uint64(event)))
	return syndrome
}

func (q *qp) transfer(peer *qp, address, data []byte, needLocal, needRemote uint32) byte {
	local, ok := q.device.data(data, needLocal)
	if !ok {
		return localProtection
	}
	if local.size > maxMessage {
		return localLength
	}
	remote, ok := peer.expose(address, local.size, needRemote)
	switch {
	case !ok:
		return peer.reject(accessEvent, remoteAccess)
	case needRemote == remoteWrite:
		q.device.move(remote, local, GarblesWrites)
	default:
		q.device.move(local, remote, GarblesReads)
	}
	return 0
}

// atomic works on a word in the host's byte order, as adapters do that declare atomics.
func (q *qp) atomic(peer *qp, opcode byte, address, operands, data []byte) byte {
	d := q.device
	local, ok := d.data(data, localWrite)
	if !ok || local.size != 8 {
		return localProtection
	}
	if big.Uint64(address)%8 != 0 {
		return peer.reject(invalidRequestEvent, invalidRequest)
	}
	remote, ok := peer.expose(address, 8, remoteAtomic)
	if !ok {
		return peer.reject(accessEvent, remoteAccess)
	}
	word := d.payload[:8]
	load(remote.addr, word)
	store(local.addr, word)
	value := native.Uint64(word)
	if d.options.Defect == SwapsAtomics {
		value = bits.ReverseBytes64(value)
	}
	if opcode == opFetchAdd {
		value += big.Uint64(operands)
	} else if value == big.Uint64(operands[8:]) {
		value = big.Uint64(operands)
	}
	native.PutUint64(word, value)
	store(remote.addr, word)
	return 0
}

func (f *Fabric) move(to, from span, defect Defect) {
	for from.size > 0 {
		n := min(from.size, uint32(len(f.payload)))
		load(from.addr, f.payload[:n])
		f.deliver(to, f.payload[:n], defect)
		to.addr, from.addr, from.size = to.addr+uint64(n), from.addr+uint64(n), from.size-n
	}
}

func (f *Fabric) deliver(to span, bytes []byte, defect Defect) {
	if f.options.Defect == defect {
		bytes[len(bytes)-1] ^= 1
	}
	store(to.addr, bytes)
}
