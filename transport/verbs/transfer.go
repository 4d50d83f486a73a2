//go:build linux

package verbs

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// maxOffset is beyond every region, yet does not wrap an address around.
const maxOffset = 1 << 62

// pieceSize returns the most bytes that one request may move.
func pieceSize(p port, a provider.Attributes) int {
	piece := 1 << 30 // Below the 2 GiB at which adapters differ.
	if p.Driver == discover.SoftRoCE {
		// It counts retries per request even while packets get through, so a
		// long request would run out of them on a link that loses a few.
		piece = 8 * a.MTU.Bytes()
	}
	return min(piece, int(a.MaxMessage))
}

func (d *device) Post(t transport.Transfer) transport.Status {
	c := d.ready(t.Peer)
	if c == nil || c.hasPartial {
		return d.refuse()
	}
	racesync.Publish()
	t.Offset = min(t.Offset, maxOffset)
	if why := d.vet(&t); why != accepted || len(t.Local) == 0 {
		// A write of no bytes needs no key, and carries the outcome to Poll.
		d.request = provider.Request{Op: provider.Write}
		c.enter(&d.request, request{finishes: true, refusal: why, token: t.Token})
		c.qp.Push(&d.request)
	} else {
		c.partial, c.hasPartial = t, true
	}
	d.advance(c)
	return transport.Done
}

// A refusal is a mistake in a transfer that shows without asking the adapter,
// which would end the connection over it and not say why.
type refusal uint8

const (
	accepted refusal = iota
	foreignRegion
	badWord
)

var (
	errForeignRegion = errors.New("verbs: the local buffer is not in a region that this device has registered")
	errBadWord       = fmt.Errorf("verbs: an atomic operation needs an aligned 8-byte word: %w", transport.ErrAccess)
)

func (r refusal) err() error {
	return [...]error{foreignRegion: errForeignRegion, badWord: errBadWord}[r]
}

func (d *device) vet(t *transport.Transfer) refusal {
	switch r := d.regions.lookup(t.Region); {
	case r == nil || len(t.Local) > 0 && !r.contains(t.Local):
		return foreignRegion
	case opcode(t.Op).Atomic() && (len(t.Local) != 8 || (t.Remote.Base+t.Offset)%8 != 0):
		return badWord
	}
	return accepted
}

// advance posts as many pieces of c's partial transfer as the send queue holds.
// They go from the end to the start, so that a transfer that overruns its
// region is refused before any byte has moved.
func (d *device) advance(c *conn) {
	t := &c.partial
	for c.hasPartial && c.takesPosts() {
		start := max(len(t.Local)-d.piece, 0)
		r := &d.request
		*r = provider.Request{
			Op:         opcode(t.Op),
			Local:      d.regions.lookup(t.Region).segment(t.Local[start:]),
			RemoteKey:  uint32(t.Remote.ID),
			RemoteAddr: t.Remote.Base + t.Offset + uint64(start),
			CompareAdd: t.Operand,
		}
		if t.Op == transport.CompareSwap {
			r.CompareAdd, r.Swap = t.Compare, t.Operand
		}
		c.enter(r, request{finishes: start == 0, token: t.Token})
		c.qp.Push(r)
		if t.Local = t.Local[:start]; start == 0 {
			t.Local, c.hasPartial = nil, false
		}
	}
	d.ring(c)
}

func opcode(op transport.Op) provider.Opcode {
	switch op {
	case transport.Read:
		return provider.Read
	case transport.FetchAdd:
		return provider.FetchAdd
	case transport.CompareSwap:
		return provider.CompareSwap
	}
	return provider.Write
}
