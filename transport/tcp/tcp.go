// Package tcp carries messages and remote writes over TCP.
//
// Each pair of endpoints shares one connection, made on first use. Its socket
// is taken out of Go's netpoller and driven by non-blocking system calls from
// whoever posts or polls, so traffic wakes no thread unless a sleeper asked for
// it.
//
// A write travels in pieces, from the caller's buffer to the socket and from the
// socket to the target's region, and messages pass between its pieces. It
// finishes when the socket has taken its last byte, since the stream keeps later
// messages to that peer behind it. A write that its target does not allow ends
// the connection, with [transport.ErrAccess].
//
// Invariants:
//   - A connection holds a buffer only for bytes that its socket has not taken,
//     and one for a frame that has arrived in part. An empty packet pool stops
//     nothing: these two then come from the Go heap.
//   - An open connection is watched by the poller, or is the device's hot one.
//     No connection is hot while the device is armed.
//   - An open connection with output is blocked or scheduled, or both.
//   - Only Poll calls the handler, and only Poll and Close close a socket.
package tcp

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/sparse"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/internal/mesh"
)

// maxInline is the payload size up to which copying it behind its header is
// cheaper than handing the kernel two vectors.
const maxInline = 1024

// jumboPackets is the longest message, in packets. With the engine's, that is the size up
// to which a copy costs less than the two more trips of a rendezvous.
const jumboPackets = 4

// Backend returns the TCP back end.
func Backend() transport.Backend {
	return transport.Backend{Name: "tcp", Open: open}
}

type device struct {
	limits  transport.Limits
	stock   stock
	mesh    *mesh.Mesh
	poller  *poller
	joining mesh.Inbox[joiner]
	auditor auditor

	// armed is set by Arm, and cleared by whoever ends a Sleep on its account.
	armed atomic.Bool

	conns     sparse.Table[conn] // By peer; nil until first used.
	watched   int                // How many of them the poller watches.
	scheduled []*conn            // Those whose output the next Poll sends.
	spare     []*conn            // The list that alternates with scheduled.
	regions   map[uint64]region

	hot    *conn // Read directly, unknown to the poller.
	latest *conn // The source of the last streak reads.
	streak int
	paced  time.Time // When the hot connection was last read amid a long piece.

	polls   uint64 // Counts calls of Poll.
	holding bool   // A message was held since output was last sent.
	repost  bool   // A refused post became worth repeating since the last Arm.
	closed  bool

	arrivals []byte                       // What one read brings, if its connection has no buffer.
	staging  [headerSize + maxInline]byte // The head of what one write takes.
}

func open(config transport.Config) (transport.Device, error) {
	size := config.Packets.PacketSize()
	if size <= transport.PacketOverhead {
		return nil, fmt.Errorf("tcp: packets of %d bytes leave no room for a payload", size)
	}
	payload := min(jumboPackets*(size-transport.PacketOverhead), maxFrame)
	inline := min(maxInline, payload)
	if config.Inline >= 0 {
		inline = min(inline, config.Inline)
	}
	p, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("tcp: %w", err)
	}
	m, err := mesh.ListenTCP(config)
	if err != nil {
		p.close()
		return nil, fmt.Errorf("tcp: %w", err)
	}
	return &device{
		limits:  transport.Limits{Inline: inline, Eager: payload, Send: payload, Ops: transport.Write, DearPolls: true},
		stock:   stock{packets: config.Packets, jumbos: sync.Pool{New: func() any { return new(make([]byte, headerSize+payload)) }}},
		mesh:    m,
		poller:  p,
		auditor: auditor{silence: config.Silence},
		regions: make(map[uint64]region),
	}, nil
}

func (d *device) Address() []byte { return d.mesh.Address() }

func (d *device) Limits() transport.Limits { return d.limits }

func (d *device) Start(self int, peers transport.Peers) { d.mesh.Start(self, peers, d.ready) }

func (d *device) Close() error {
	if d.closed {
		return nil
	}
	d.closed = true
	d.auditor.stop()
	err := d.mesh.Close()
	for _, j := range d.joining.Take() {
		if j.err == nil {
			j.socket.close()
		}
	}
	for c := range d.conns.All() {
		d.flush(c)
		d.disconnect(c)
		c.writes = nil
	}
	clear(d.regions)
	d.poller.close()
	return err
}
