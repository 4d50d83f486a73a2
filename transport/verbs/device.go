//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/sparse"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/internal/mesh"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// maxPayload is the size of a receive buffer, less its header. Every credit
// locks one, whatever the size of the message that it brings.
const maxPayload = 8 << 10

type device struct {
	// These are fixed once Start has returned.
	port       port
	adapter    provider.Adapter
	attributes provider.Attributes
	limits     transport.Limits
	inline     int // The most bytes, header included, inside a request.
	piece      int // The most bytes that a request moves.
	self       int
	plan       plan
	queues     provider.Queues // Nil before Start, and if that failed.
	mesh       *mesh.Mesh

	chores mesh.Inbox[func()]
	armed  atomic.Bool // The completion queue owes an event.
	*bell

	memory  *memory
	regions regions
	buffers buffers

	conns    sparse.Table[conn] // By peer; nil until first used.
	admitted int                // How many of them have been given a share of the queues.
	held     []*conn            // Those that may have requests and no doorbell yet.
	failing  []*conn            // Those whose failure is yet to be reported.
	broken   error              // Why no connection can work.
	outage   *time.Timer        // Runs while the port is down.

	polls   uint64 // Counts calls of Poll.
	reaped  uint64 // Counts completions.
	refused bool   // A post was refused, and nothing has moved since.
	repost  bool   // A refused post became worth repeating since the last Arm.

	batch   [pollBatch]provider.Completion
	batched int // How much of batch awaits Poll.
	request provider.Request
	header  [headerSize]byte
}

func newDevice(config transport.Config, p port, open openFunc) (*device, error) {
	payload := min(maxPayload, config.Packets.PacketSize()-transport.PacketOverhead)
	if payload <= 0 {
		return nil, fmt.Errorf("packets of %d bytes leave no room for a payload", config.Packets.PacketSize())
	}
	bell, err := newBell()
	if err != nil {
		return nil, err
	}
	d := &device{port: p, bell: bell}
	if err := d.init(config, payload, open); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *device) init(config transport.Config, payload int, open openFunc) (err error) {
	if d.adapter, err = open(d.port.Port, d.notify); err != nil {
		return err
	}
	d.attributes = d.adapter.Attributes()
	d.piece = pieceSize(d.port, d.attributes)
	d.memory = newMemory(d.adapter)
	d.regions.init(d.memory, config.Heap, d.later)
	d.buffers.init(d.memory, config.Packets, payload)
	if err := d.buffers.provide(minStaging + connBuffers); err != nil {
		return err
	}
	if d.inline, err = d.probe(); err != nil {
		return err
	}
	if config.Inline >= 0 {
		d.inline = min(d.inline, headerSize+config.Inline)
	}
	d.limits = transport.Limits{
		Inline: min(max(d.inline-headerSize, 0), payload), Eager: payload, Send: payload,
		Ops: transport.Read | transport.Write, CoherentAtomics: d.attributes.Atomics == provider.CoherentAtomics,
	}
	if d.attributes.Atomics != provider.NoAtomics {
		d.limits.Ops |= transport.FetchAdd | transport.CompareSwap
	}
	d.mesh, err = mesh.ListenTCP(config)
	return err
}

// probe checks that the adapter can make the queues that Start and connections
// will ask for, and returns how many bytes it takes inline.
func (d *device) probe() (inline int, err error) {
	p := newPlan(d.attributes, 1, 0)
	if p.conns < 1 {
		return 0, errors.New("the adapter has no shared receive queue, or its queues are too small")
	}
	queues, err := d.adapter.NewQueues(p.completions, p.receives)
	if err != nil {
		return 0, d.memory.explain(err)
	}
	defer func() { err = errors.Join(err, queues.Close()) }()
	qp, inline, err := provider.NewWidestQP(queues, p.depth)
	if err != nil {
		return 0, d.memory.explain(err)
	}
	return inline, qp.Close()
}

func (d *device) Address() []byte { return d.mesh.Address() }

func (d *device) Limits() transport.Limits { return d.limits }

func (d *device) Start(self int, peers transport.Peers) {
	d.self = self
	d.plan = newPlan(d.attributes, max(peers.Most, 1), d.buffers.spare)
	d.buffers.spare = d.plan.spare
	var err error
	if peers.Bound > maxEndpoints {
		err = fmt.Errorf("the job numbers more than %d endpoints", maxEndpoints)
	} else if d.queues, err = d.adapter.NewQueues(d.plan.completions, d.plan.receives); err != nil {
		err = d.memory.explain(err)
	}
	d.broken = err
	d.mesh.Start(self, peers, func(peer int, stream net.Conn, cause error) {
		d.accompany(peer, stream, errors.Join(err, cause))
	})
}

// later has the next Poll, or else Close, run chore. Any goroutine may call it.
func (d *device) later(chore func()) {
	d.chores.Put(chore)
	d.Wake()
}

func (d *device) runChores() {
	for _, chore := range d.chores.Take() {
		chore()
	}
}

func (d *device) Close() error {
	if d.closed() {
		return nil
	}
	d.flush()
	d.broken = net.ErrClosed
	d.silence()
	var errs []error
	if d.mesh != nil {
		errs = append(errs, d.mesh.Close())
	}
	d.runChores() // They may bring queue pairs.
	d.portUp()
	for c := range d.conns.All() {
		errs = append(errs, c.destroy())
	}
	if d.queues != nil {
		errs = append(errs, d.queues.Close())
		d.queues = nil
	}
	d.failing, d.batched = nil, 0
	if d.adapter != nil {
		d.regions.close()
		d.buffers.close()
		errs = append(errs, d.adapter.Close())
	}
	return errors.Join(errs...)
}
