package inproc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gompi/gompi/transport"
)

const (
	maxTransfers = 128       // Pending on one device.
	pollBytes    = 256 << 10 // Copied by one Poll.
	wordSize     = 8
)

// A transfer is pending until its end is reported. A device works on its
// transfers in the order of their posting, and needs no help from their targets.
type transfer struct {
	transport.Transfer
	route  *route
	wait   uint64 // Polls to sit out before the next step.
	copied int
	ended  bool
	err    error
}

func (d *device) Register(buf []byte, access transport.Access) (transport.Region, error) {
	if len(buf) == 0 {
		return transport.Region{}, errors.New("inproc: cannot register an empty buffer")
	}
	if d.dice.hit(d.dice.Refuse) {
		d.inbox.poke()
		return transport.Region{}, errRegister
	}
	return d.regions.add(region{buf, access}), nil
}

func (d *device) Deregister(r transport.Region) { d.regions.remove(r.Handle) }

// Map implements [transport.Mapper].
func (d *device) Map(peer int, k transport.Key) []byte {
	r := d.routes.Get(peer)
	if r == nil || r.to == nil || k.Base != r.to.regions.owner {
		return nil
	}
	target := &r.to.regions
	target.mu.RLock()
	defer target.mu.RUnlock()
	return r.to.heap.Alias(target.table[k.ID].bytes)
}

func (d *device) Post(t transport.Transfer) transport.Status {
	if t.Op&d.limits.Ops == 0 || bits.OnesCount8(uint8(t.Op)) != 1 {
		panic(fmt.Sprintf("inproc: operation %#b is not one of %#b", t.Op, d.limits.Ops))
	}
	r := d.admit(t.Peer)
	if r == nil {
		return transport.Retry
	}
	if !r.greeted { // The target needs a route back, to learn if d goes down.
		r.greeted = true
		r.to.inbox.force(&message{kind: hello, peer: d.self})
	}
	d.inbox.poke() // Poll now has work, or is about to make room.
	if len(d.transfers) >= maxTransfers {
		return transport.Retry
	}
	pending := transfer{Transfer: t, route: r, wait: d.dice.delay()}
	if d.dice.hit(d.dice.Refuse) {
		pending.ended, pending.err = true, transport.ErrRefused
	}
	d.transfers = append(d.transfers, pending)
	return transport.Done
}

// advance works on the oldest transfers, and reports whether any moved. Those
// that the handler posts meanwhile wait for the next Poll.
func (d *device) advance(h transport.Handler) bool {
	budget, finished, moved := pollBytes, 0, false
	for pending := len(d.transfers); finished < pending && budget > 0; {
		t := &d.transfers[finished]
		if t.wait > 0 {
			t.wait--
			break
		}
		moved = true
		if t.ended {
			finished++
			h.Finished(t.Token, t.err)
		} else {
			budget -= d.step(t, budget)
		}
	}
	d.transfers = slices.Delete(d.transfers, 0, finished)
	return moved
}

// step does a piece of t that is about as large as budget allows, and returns
// its size. No piece is less than a word, so an atomic operation is only one.
func (d *device) step(t *transfer, budget int) int {
	n := min(max(budget, wordSize), len(t.Local)-t.copied)
	t.err = d.access(t, n)
	t.copied += n
	if t.err != nil || t.copied == len(t.Local) {
		t.ended, t.wait = true, d.dice.delay()
	}
	return n
}

// access applies t's next n bytes. It checks the whole transfer each time,
// because a key can be revoked between two pieces.
func (d *device) access(t *transfer, n int) error {
	target := &t.route.to.regions
	target.mu.RLock()
	defer target.mu.RUnlock()
	if err := t.route.err(); err != nil {
		return err
	}
	if !d.regions.covers(&t.Transfer) {
		return fmt.Errorf("inproc: the local buffer is not in its region: %w", transport.ErrAccess)
	}
	remote, ok := target.resolve(&t.Transfer)
	if !ok {
		return transport.ErrAccess
	}
	switch t.Op {
	case transport.Read:
		copy(t.Local[t.copied:][:n], remote[t.copied:])
	case transport.Write:
		copy(remote[t.copied:][:n], t.Local[t.copied:])
	default:
		return applyAtomic(&t.Transfer, remote)
	}
	return nil
}

func applyAtomic(t *transport.Transfer, remote []byte) error {
	w := word(remote)
	if w == nil {
		return transport.ErrAccess
	}
	var old uint64
	if t.Op == transport.FetchAdd {
		old = w.Add(t.Operand) - t.Operand
	} else {
		for old = w.Load(); old == t.Compare && !w.CompareAndSwap(old, t.Operand); {
			old = w.Load()
		}
	}
	binary.NativeEndian.PutUint64(t.Local, old)
	return nil
}

// abort finishes the transfers on a severed route.
func (d *device) abort(h transport.Handler, r *route) {
	for i := range len(d.transfers) { // The handler may append, for other routes.
		if t := &d.transfers[i]; t.route == r {
			if !t.ended {
				t.err = r.err()
			}
			h.Finished(t.Token, t.err)
		}
	}
	d.transfers = slices.DeleteFunc(d.transfers, func(t transfer) bool { return t.route == r })
}
