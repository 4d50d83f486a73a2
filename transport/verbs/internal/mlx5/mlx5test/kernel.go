//go:build linux

package mlx5test

import (
	"math"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"
)

// handlers refuse what Linux's mlx5 driver refuses, and the optional features
// that the model lacks. The driver has no commands to post, poll or arm.
var handlers = map[uint64]handler{
	0:  handle("get_context", 8, 72, (*Device).getContext),
	1:  handle("query_device", 176, 0, (*Device).queryDevice),
	2:  handle("query_port", 40, 0, (*Device).queryPort),
	3:  handle("alloc_pd", 4, 4, (*Device).allocPD),
	4:  handle("dealloc_pd", 0, 0, func(*Device, drop, none, call) error { return nil }),
	9:  handle("reg_mr", 12, 0, (*Device).regMR),
	13: handle("dereg_mr", 0, 0, (*Device).deregMR),
	17: handle("create_comp_channel", 4, 0, (*Device).createChannel),
	18: handle("create_cq", 8, 4, (*Device).createCQ),
	20: handle("destroy_cq", 8, 0, (*Device).destroyCQ),
	24: handle("create_qp", 32, 4, (*Device).createQP),
	26: handle("modify_qp", 0, 0, (*Device).modifyQP),
	27: handle("destroy_qp", 4, 0, (*Device).destroyQP),
	32: handle("create_srq", 16, 4, (*Device).createSRQ),
	35: handle("destroy_srq", 4, 0, (*Device).destroySRQ),
}

// getContext is that of a kernel which ignores an offer to allocate doorbell
// pages later, and has them fill one page.
func (d *Device) getContext(_ bare, in allocContext, c call) error {
	const devx, smallUARs, offersECE = 1, 1, 1 << 2
	perPage := uint32(2)
	if in.LibCaps&smallUARs != 0 {
		perPage *= uint32(len(d.seen) / uarSize)
	}
	if d.context != nil || in.Flags&^devx != 0 || in.CompMask != 0 || in.DriverReserved != [7]uint8{} ||
		in.Registers == 0 || in.Registers > perPage || in.FastRegisters != 0 {
		return unix.EINVAL
	}
	d.context, d.registers = &in, make([]register, perPage)
	var fd uint32
	fd, d.async = d.process.Events()
	put(c.out, 0, fd, 1)
	put(c.driverOut, 0, 1<<18, d.registerSize(), perPage, 64, maxDescriptor<<16|maxDescriptor, maxRing, maxRing, maxRing, 1, offersECE, 72)
	if !d.options.OldCompletions {
		c.driverOut[44] = min(in.MaxCQEVersion, 1)
	}
	put(c.driverOut, 56, 12, uint32(len(d.seen)/uarSize))
	return nil
}

func (d *Device) queryDevice(_ bare, _ none, c call) error {
	const adapterAtomics = 1
	native.PutUint64(c.out[24:], math.MaxUint64)
	put(c.out, 52, 1<<18, maxRing, 0, 30, 30, 1<<24, maxCQ-1, 1<<24, 1<<24, maxReads, 0, 0, maxReads, 0, adapterAtomics)
	put(c.out, 160, maxRing-1, 31)
	c.out[171] = 1
	return nil
}

// LID is the address of every port.
const LID = 7

func (d *Device) queryPort(in queryPort, _ none, c call) error {
	const active, mtu4096, infiniBand = 4, 5, 1
	if in.Port != 1 {
		return unix.EINVAL
	}
	put(c.out, 4, maxMessage)
	native.PutUint16(c.out[22:], LID)
	c.out[26], c.out[27], c.out[28], c.out[37] = active, mtu4096, mtu4096, infiniBand
	return nil
}

func (d *Device) allocPD(_ bare, _ none, c call) error {
	d.pd = d.number()
	put(c.out, 0, d.pd)
	put(c.driverOut, 0, d.pd)
	return nil
}

func (d *Device) regMR(in regMR, _ none, c call) error {
	if in.PD != d.pd || in.Length == 0 || (in.Start^in.HcaVa)%uint64(len(d.seen)) != 0 ||
		in.Access&(remoteWrite|remoteAtomic) != 0 && in.Access&localWrite == 0 {
		return unix.EINVAL
	}
	key := d.number()<<8 | 0x5c
	d.regions[key] = &in
	put(c.out, 0, key, key, key)
	return nil
}

func (d *Device) deregMR(in drop, _ none, _ call) error { return remove(d.regions, in.Handle) }

func remove[T any](objects map[uint32]*T, handle uint32) error {
	if objects[handle] == nil {
		return unix.EINVAL
	}
	delete(objects, handle)
	return nil
}

func (d *Device) createChannel(_ bare, _ none, c call) error {
	fd, send := d.process.Events()
	d.channels[fd] = send
	put(c.out, 0, fd)
	return nil
}

// newRing checks where a provider has put a ring and its record.
func newRing(at, record uint64, entries, entrySize uint32) (ring, bool) {
	r := ring{at: at, record: record, entries: entries, entrySize: entrySize}
	return r, at != 0 && at%uarSize == 0 && record != 0 && record%8 == 0 && record-at >= uint64(entries*entrySize)
}

// longerThan returns the least power of two above n.
func longerThan(n uint32) uint32 { return 1 << bits.Len32(n) }

func (d *Device) createCQ(in createCQ, driver driverCQ, c call) error {
	r, ok := newRing(driver.Ring, driver.Record, longerThan(in.Entries), 64)
	if !ok || in.Entries >= maxCQ || in.Vector != 0 || d.channels[in.Channel] == nil ||
		driver != (driverCQ{Ring: r.at, Record: r.record, EntrySize: 64}) {
		return unix.EINVAL
	}
	q := &cq{ring: r, number: d.number(), userHandle: in.UserHandle, channel: d.channels[in.Channel]}
	d.cqs[q.number] = q
	put(c.out, 0, q.number, r.entries-1)
	put(c.driverOut, 0, q.number)
	return nil
}

func (d *Device) destroyCQ(in destroy, _ none, c call) error {
	q := d.cqs[in.Handle]
	if slices.ContainsFunc(d.pairs, func(p *qp) bool { return p.cq == q }) {
		return unix.EBUSY
	}
	if q != nil {
		put(c.out, 0, q.events)
	}
	return remove(d.cqs, in.Handle)
}

func (d *Device) createSRQ(in createSRQ, driver driverSRQ, c call) error {
	r, ok := newRing(driver.Ring, driver.Record, longerThan(in.MaxWr), 32)
	if !ok || in.PD != d.pd || in.MaxWr >= maxRing || in.MaxSge != 1 || driver != (driverSRQ{Ring: r.at, Record: r.record}) {
		return unix.EINVAL
	}
	number := d.number()
	d.srqs[number] = &srq{ring: r}
	put(c.out, 0, number, r.entries-1, 1, number)
	put(c.driverOut, 0, number)
	return nil
}

func (d *Device) destroySRQ(in destroy, _ none, _ call) error {
	if slices.ContainsFunc(d.pairs, func(p *qp) bool { return p.srq == d.srqs[in.Handle] }) {
		return unix.EBUSY
	}
	return remove(d.srqs, in.Handle)
}

func (d *Device) createQP(in createQP, driver driverQP, c call) error {
	const reliable, noUserIndex = 2, 1<<24 - 1
	r, ok := newRing(driver.Ring, driver.Record, driver.Blocks, 64)
	q := &qp{
		ring: r, device: d, cq: d.cqs[in.SendCQ], srq: d.srqs[in.SRQ],
		userHandle: in.UserHandle, userIndex: driver.UserIndex,
	}
	if !ok || in.PD != d.pd || in.Type != reliable || in.SignalAll != 0 || in.IsSRQ != 1 || q.srq == nil ||
		q.cq == nil || in.RecvCQ != in.SendCQ || bits.OnesCount32(r.entries) != 1 || r.entries > maxRing ||
		q.userIndex >= noUserIndex || driver != (driverQP{Ring: r.at, Record: r.record, Blocks: r.entries, UserIndex: q.userIndex, ECE: driver.ECE}) {
		return unix.EINVAL
	}
	// The driver takes the least used register but the first.
	q.register = 1
	for i := 2; i < len(d.registers); i++ {
		if d.registers[i].users < d.registers[q.register].users {
			q.register = i
		}
	}
	d.registers[q.register].users++
	q.number = d.number()
	d.qps[q.number], d.pairs = q, append(d.pairs, q)
	put(c.out, 0, q.number, q.number, in.MaxSendWr, 0, in.MaxSendSge, 0, in.MaxInline)
	put(c.driverOut, 0, uint32(q.register/2*4+q.register%2))
	return nil
}

// requiredMasks holds the attributes that the step to each state takes.
var requiredMasks = map[uint8]uint32{initialised: 0x39, readyToReceive: 0x129181, readyToSend: 0x12e01}

func (d *Device) modifyQP(in modifyQP, _ none, _ call) error {
	q := d.qps[in.Handle]
	if q == nil || q.device != d || in.State != q.state+1 || in.Mask != requiredMasks[in.State] ||
		max(in.ReadsIn, in.ReadsOut) > maxReads {
		return unix.EINVAL
	}
	switch in.State {
	case initialised:
		if in.Port != 1 {
			return unix.EINVAL
		}
		q.access = in.Access
	case readyToReceive:
		if in.Route.PortNumber != 1 || in.MTU < 1 || in.MTU > 5 {
			return unix.EINVAL
		}
		if in.ReadsIn == 0 {
			q.access &= remoteWrite
		}
		q.remoteLID, q.remote, q.receivePSN = in.Route.LID, in.RemoteQP, in.ReceivePSN
	case readyToSend:
		q.sendPSN = in.SendPSN
	}
	q.state = in.State
	return nil
}

func (d *Device) destroyQP(in destroy, _ none, _ call) error {
	i := slices.Index(d.pairs, d.qps[in.Handle])
	if i < 0 {
		return unix.EINVAL
	}
	d.registers[d.pairs[i].register].users--
	d.pairs = slices.Delete(d.pairs, i, i+1)
	return remove(d.qps, in.Handle)
}
