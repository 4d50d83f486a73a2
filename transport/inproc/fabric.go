// Package inproc is the back end for ranks that are goroutines of one process.
//
// It uses only the Go heap and ordinary synchronisation, so the race detector
// sees every byte that it moves. Each device has one inbox, which senders
// append to and Poll takes whole. A transfer is a copy that the posting device
// makes, a piece per Poll.
//
// A [Fabric] can also refuse, delay and drop, within the rules of package
// transport, to test the protocols above it.
package inproc

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/gompi/gompi/transport"
)

const (
	maxEager = 16 << 10
	allOps   = transport.Read | transport.Write | transport.FetchAdd | transport.CompareSwap
)

// Why a peer is down.
var (
	errClosed  = errors.New("inproc: the endpoint has closed, or is not on this fabric")
	errDropped = errors.New("inproc: the connection was dropped")
	errSecret  = errors.New("inproc: the endpoint has another job's secret")
)

// A Fabric joins the devices of one job. Its methods are safe from any
// goroutine.
type Fabric struct {
	faults Faults

	// mu also guards writes to each device's self, routes and callers. It is taken
	// before an inbox's lock, and never for a message on a known route.
	mu      sync.Mutex
	opened  uint64
	devices map[string]*device // The open ones, by address.
	dropped map[int]bool       // By endpoint.
}

// New returns a fabric that misbehaves as faults says.
func New(faults Faults) *Fabric {
	return &Fabric{faults: faults, devices: map[string]*device{}, dropped: map[int]bool{}}
}

// Backend returns the back end from which all ranks open their devices.
func (f *Fabric) Backend() transport.Backend {
	return transport.Backend{Name: "inproc", Open: f.open}
}

// Drop cuts an endpoint off for good. It and its peers report each other down:
// at once if they are connected, and otherwise when one posts to the other.
func (f *Fabric) Drop(endpoint int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropped[endpoint] = true
	for _, d := range f.devices {
		for r := range d.routes.All() {
			if d.self == endpoint || r.peer == endpoint {
				r.sever(errDropped)
			}
		}
	}
}

func (f *Fabric) open(c transport.Config) (transport.Device, error) {
	if err := f.faults.check(); err != nil {
		return nil, err
	}
	if c.Packets == nil || c.Packets.PacketSize() <= transport.PacketOverhead {
		return nil, fmt.Errorf("inproc: need a pool whose packets exceed %d bytes", transport.PacketOverhead)
	}
	send := c.Packets.PacketSize() - transport.PacketOverhead
	limits := transport.Limits{
		Eager:      min(send, maxEager),
		Send:       send,
		Ops:        allOps &^ f.faults.Withhold,
		HostCopies: f.faults.HostCopies,

		CoherentAtomics: true,
	}
	limits.Inline = limits.Eager
	if c.Inline >= 0 {
		limits.Inline = min(limits.Inline, c.Inline)
	}
	d := newDevice(f, limits, bytes.Clone(c.Secret))

	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened++
	d.address = binary.BigEndian.AppendUint64(nil, f.opened)
	d.regions.owner, d.heap = f.opened, c.Heap
	f.devices[string(d.address)] = d
	return d, nil
}

func (f *Fabric) start(d *device, self int, peers transport.Peers) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d.self, d.peers = self, peers
}

// connect makes d's route to a peer, severed already if it leads nowhere.
func (f *Fabric) connect(d *device, peer int) *route {
	if peer == d.self {
		panic("inproc: an endpoint addresses itself")
	}
	address := d.peers.Address(peer)
	f.mu.Lock()
	defer f.mu.Unlock()
	if back := d.callers[peer]; back != nil {
		address = back.from.address
	}
	r := &route{from: d, to: f.devices[string(address)], peer: peer}
	d.routes.Set(peer, r)
	switch {
	case f.dropped[d.self] || f.dropped[peer]:
		r.sever(errDropped)
	case r.to == nil:
		r.sever(errClosed)
	case subtle.ConstantTimeCompare(d.secret, r.to.secret) == 0:
		r.sever(errSecret)
	default:
		r.to.callers[d.self] = r
	}
	return r
}

// leave takes d off the fabric and tells its peers. It reports false if d has
// left before.
func (f *Fabric) leave(d *device) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.devices[string(d.address)] == nil {
		return false
	}
	delete(f.devices, string(d.address))
	for _, r := range d.callers {
		r.sever(errClosed)
	}
	return true
}
