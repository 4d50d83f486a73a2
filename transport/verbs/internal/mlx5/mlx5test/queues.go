//go:build linux

package mlx5test

import (
	"encoding/binary"
	"maps"
	"slices"
)

var big = binary.BigEndian

// A ring lies in the process's memory, as does its doorbell record.
type ring struct {
	at, record         uint64
	entries, entrySize uint32
}

func (r ring) entry(count uint32) uint64 { return r.at + uint64(count%r.entries*r.entrySize) }

// recorded returns a word of r's doorbell record.
func (d *Device) recorded(r ring, word uint64) uint32 {
	d.process.Read(r.record+4*word, d.word[:4])
	return big.Uint32(d.word[:])
}

type cq struct {
	ring
	number     uint32
	userHandle uint64
	channel    func([]byte)
	produced   uint32
	armed      bool
	events     uint32
	entry64    [64]byte
}

type srq struct {
	ring
	next, taken uint16
	entry32     [32]byte
}

type qp struct {
	ring
	device            *Device
	cq                *cq
	srq               *srq
	number, userIndex uint32
	userHandle        uint64
	register          int

	state                               uint8
	remoteLID                           uint16
	access, remote, sendPSN, receivePSN uint32

	// Blocks from done to rung have been announced and wait for the adapter.
	done, rung uint16
	request    [1024]byte
}

// A span is a range of registered memory.
type span struct {
	addr uint64
	size uint32
}

// reach translates a range under a key, if that allows the access.
func (d *Device) reach(key uint32, addr uint64, size, access uint32) (span, bool) {
	r := d.regions[key]
	if r == nil || r.Access&access != access || uint64(size) > r.Length || addr-r.HcaVa > r.Length-uint64(size) {
		return span{}, false
	}
	return span{r.Start + (addr - r.HcaVa), size}, true
}

// data translates a data segment, in which a length of zero stands for 2 GiB.
func (d *Device) data(segment []byte, access uint32) (span, bool) {
	return d.reach(big.Uint32(segment[4:]), big.Uint64(segment[8:]), (big.Uint32(segment)-1)%(1<<31)+1, access)
}

// take follows the list of receives, as far as its record allows.
func (d *Device) take(s *srq) (index uint16, segment []byte, ok bool) {
	if uint16(d.recorded(s.ring, 0)) == s.taken {
		return 0, nil, false
	}
	index = s.next
	d.process.Read(s.entry(uint32(index)), s.entry32[:])
	s.next = big.Uint16(s.entry32[2:])
	s.taken++
	if uint32(s.next) >= s.entries || s.next == index {
		d.violation("receive %d leads to %d", index, s.next)
	}
	return index, s.entry32[16:], true
}

// A completion is what the adapter has to say about a request or a receive.
type completion struct {
	kind, opcode, syndrome byte
	counter                uint16
	length                 uint32
	immediate              [4]byte
}

// complete writes c to q's completion queue, with the owner bit last.
func (q *qp) complete(c completion) {
	d, to := q.device, q.cq
	if (to.produced-d.recorded(to.ring, 0))%(1<<24) >= to.entries {
		d.violation("the completion queue overruns")
		return
	}
	e := to.entry64[:]
	for i := range e { // A provider must not depend on the rest.
		e[i] = byte(to.produced*7 + uint32(i)*13)
	}
	big.PutUint32(e[32:], uint32(e[32])<<24|q.userIndex)
	copy(e[36:], c.immediate[:])
	e[40] = 0 // It is not for tag matching.
	big.PutUint32(e[44:], c.length)
	e[54], e[55] = 0, c.syndrome
	big.PutUint32(e[56:], uint32(c.opcode)<<24|q.number)
	big.PutUint16(e[60:], c.counter)
	e[63] = c.kind<<4 | byte(to.produced/to.entries%2)

	d.process.Write(to.entry(to.produced), e[:60])
	d.process.Write(to.entry(to.produced)+60, e[60:])
	to.produced++
	d.interrupt(to)
}

// interrupt sends the event that q is armed for, if it is.
func (d *Device) interrupt(q *cq) {
	if q.armed && d.options.Defect != SendsNoEvents {
		q.armed = false
		q.events++
		native.PutUint64(d.word[:], q.userHandle)
		q.channel(d.word[:])
	}
}

// A Shared is a ring in the process's memory.
type Shared struct {
	At            uint64
	Bytes, Record []byte
}

// Rings returns what the completion queues, the receive queues and the queue
// pairs hold now, each kind in the order of creation.
func (d *Device) Rings() (cqs, srqs, qps []Shared) {
	d.mu.Lock()
	defer d.mu.Unlock()
	shared := func(r ring) Shared {
		return Shared{r.at, d.read(r.at, int(r.entries*r.entrySize)), d.read(r.record, 8)}
	}
	for _, number := range slices.Sorted(maps.Keys(d.cqs)) {
		cqs = append(cqs, shared(d.cqs[number].ring))
	}
	for _, number := range slices.Sorted(maps.Keys(d.srqs)) {
		srqs = append(srqs, shared(d.srqs[number].ring))
	}
	for _, q := range d.pairs {
		qps = append(qps, shared(q.ring))
	}
	return cqs, srqs, qps
}

// Events returns how many completion events the device has sent.
func (d *Device) Events() (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.cqs {
		n += int(q.events)
	}
	return n
}
