//go:build linux

package mlx5test

import "bytes"

const uarSize, armRegister, sendRegisters = 4096, 0x20, 0x800

// A register takes send doorbells in its two halves by turns.
type register struct {
	users int
	half  int
}

func (d *Device) registerSize() uint32 {
	if d.options.NoCombining {
		return 0
	}
	return 512
}

// A Doorbell is what was stored to the doorbell page, less trailing zeros.
type Doorbell struct {
	Offset int
	Bytes  []byte
}

// Doorbells returns the doorbells since it was last called.
func (d *Device) Doorbells() (doorbells []Doorbell) {
	d.locked(func() { doorbells, d.doorbells = d.doorbells, nil })
	return doorbells
}

// Trap takes the doorbell, if any, that the process has just stored. The page is
// plain memory, so Trap has to follow each call that can store to it.
func (d *Device) Trap() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.process.Read(d.page, d.seen)
	at := 0
	for at < len(d.seen) && bytes.Equal(d.seen[at:][:armRegister], d.zero[:armRegister]) {
		at += armRegister
	}
	if at == len(d.seen) {
		return
	}
	d.process.Write(d.page, d.zero)
	size := 8
	if at != armRegister && !bytes.Equal(d.seen[at+size:], d.zero[at+size:]) {
		size = max(int(d.registerSize()/2), size)
	}
	if end := min(at+size, len(d.seen)); !bytes.Equal(d.seen[end:], d.zero[end:]) {
		d.violation("stores to the doorbell page reach from %#x beyond %#x", at, end)
		return
	}
	stored := d.seen[at:][:size]
	if d.options.Record {
		d.doorbells = append(d.doorbells, Doorbell{at, bytes.Clone(bytes.TrimRight(stored, "\x00"))})
	}
	switch {
	case d.options.Defect == IgnoresDoorbells:
	case at == armRegister:
		d.arm(big.Uint32(stored), big.Uint32(stored[4:]))
	default:
		d.announce(at, stored)
	}
}

// arm asks for the event with a sequence number, once there is a completion
// beyond those consumed. A request for an event that has been sent is stale.
func (d *Device) arm(request, number uint32) {
	q := d.cqs[number]
	if q == nil || d.recorded(q.ring, 1) != request || request&0xcf000000 != 0 {
		d.violation("queue %#x is armed with %#x, which its record does not bear out", number, request)
		return
	}
	if request>>28 != q.events%4 || d.options.Defect == CountsNoEvents && q.events > 0 {
		return
	}
	if q.armed = true; (q.produced-request)%(1<<24) != 0 {
		d.interrupt(q)
	}
}

// announce takes a send doorbell: the newest request's first word, or all of it.
func (d *Device) announce(at int, stored []byte) {
	q := d.qps[big.Uint32(stored[4:])>>8]
	if q == nil || q.device != d || q.state < readyToSend {
		d.violation("doorbell %x is for no queue pair that can send", stored[:8])
		return
	}
	r, size := &d.registers[q.register], int(d.registerSize())
	if want := q.register/2*uarSize + sendRegisters + q.register%2*size + r.half; at != want {
		d.violation("a doorbell is at %#x, not %#x", at, want)
	}
	r.half ^= size / 2

	newest := big.Uint16(stored[1:])
	request, blocks := q.fetch(newest)
	recorded, copied := d.recorded(q.ring, 1), min(len(stored), len(request))
	switch {
	case recorded != uint32(newest+blocks):
		d.violation("the record says %d, and the doorbell %d and %d", recorded, newest, blocks)
	case !bytes.Equal(stored[:copied], request[:copied]), len(stored) > 8 && (len(request) > len(stored) || newest != q.rung):
		d.violation("doorbell %x is no copy of the one new request %x", stored, request)
	case uint32(uint16(recorded)-q.done) > q.entries:
		d.violation("the send ring overruns")
	default:
		q.rung = uint16(recorded)
	}
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// fetch reads the request that starts at a count of blocks, and says how many it takes.
func (q *qp) fetch(counter uint16) (request []byte, blocks uint16) {
	size := 16
	for i := 0; i*64 < size; i++ {
		block := q.request[i*64:][:64]
		q.device.process.Read(q.entry(uint32(counter)+uint32(i)), block)
		size = int(q.request[7]&0x3f) * 16
		blocks++
	}
	return q.request[:size], blocks
}
