//go:build linux

package shm

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/quick"
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/internal/sparse"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/internal/mesh"
)

const (
	maxSend    = 64 << 10
	eagerLimit = 32 << 10
	// pollBatch bounds the messages that one Poll takes from one ring. The processor
	// reads that far ahead, and so takes lines that the producer has claimed.
	pollBatch = 16
	// claimAhead is how many messages early a producer in a burst asks for a
	// slot's cache line. Further ahead, it would take lines from the consumer.
	claimAhead = 3
)

var errCorrupt = errors.New("the peer wrote an impossible message size")

// Backend returns the shared-memory back end.
func Backend(o Options) transport.Backend {
	return transport.Backend{Name: "shm", Open: func(c transport.Config) (transport.Device, error) {
		d, err := open(c, o)
		if err != nil {
			return nil, fmt.Errorf("open shared memory: %w", err)
		}
		return d, nil
	}}
}

type device struct {
	board  *board
	inline int
	// peers holds the connections that Poll has adopted, by endpoint.
	peers sparse.Table[conn]
	// active are the connections whose inbound rings Poll looks at, dormant the
	// others that are up.
	active, dormant []*conn
	polls           uint32
	copies          copyQueue
	regions         regions

	burst [pollBatch]transport.Message

	self     int
	config   transport.Config
	options  Options
	mesh     *mesh.Mesh
	boardFD  int
	boardMem []byte
	bell     doorbell
	// longestSleep, unless zero, is when Arm must be called again.
	longestSleep atomic.Int64
	trimmedAt    time.Duration

	mu sync.Mutex
	// conns is every connection that a peer may have a board through.
	conns []*conn
	// news holds what happened to connections since the last Poll.
	news   []change
	closed bool
}

func open(c transport.Config, o Options) (_ *device, err error) {
	d := &device{config: c, options: o, inline: slotInline}
	if c.Inline >= 0 {
		d.inline = min(c.Inline, slotInline)
	}
	if d.boardFD, d.boardMem, err = sharedmem.Create("gompi-board", boardSize); err != nil {
		return nil, err
	}
	d.board = overlay[board](d.boardMem)
	if d.bell, err = newDoorbell(); err != nil {
		return nil, errors.Join(err, d.releaseBoard())
	}
	if d.mesh, err = mesh.ListenUnix(c.Secret); err != nil {
		return nil, errors.Join(err, d.bell.close(), d.releaseBoard())
	}
	return d, nil
}

// dataSize is the size of an inbound ring's data area. It shrinks as the host
// fills with ranks, and takes memory only as far as it is used.
func (d *device) dataSize() int {
	return min(max(8<<20>>bits.Len(uint(d.config.HostRanks)), 4*maxSend), 2<<20)
}

func (d *device) Address() []byte { return d.mesh.Address() }

func (d *device) Start(self int, peers transport.Peers) {
	d.self = self
	d.mesh.Start(self, peers, d.serve)
}

func (d *device) Limits() transport.Limits {
	return transport.Limits{
		Inline: d.inline, Eager: eagerLimit, Send: maxSend,
		Ops: transport.Read | transport.Write, HostCopies: true,
	}
}

func (d *device) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	c := d.peers.Get(peer)
	if c == nil {
		d.mesh.Connect(peer)
		return transport.Retry
	}
	racesync.Publish()
	if s := c.out.vacant(); s != nil && len(payload) <= d.inline {
		quick.Copy(s.inline[:], payload)
		c.out.short = 0
		c.out.publish(s, h, uint32(len(payload)))
	} else if !c.out.push(h, payload, d.inline) {
		return transport.Retry
	}
	if c.unanswered++; more || c.unanswered > 2 {
		c.out.claim(claimAhead)
	}
	if c.out.flagged.Load() != 0 && c.out.flagged.Swap(0) != 0 {
		c.call(d.self)
	}
	return transport.Done
}

func (d *device) Poll(h transport.Handler) bool {
	moved := d.board.attention.Load() != 0
	if moved {
		d.attend(h)
	}
	for _, c := range d.active {
		s := c.in.front()
		if s != nil {
			d.drain(c, s, h)
			moved = true
		}
		c.streaming = s != nil
	}
	if !d.copies.empty() {
		d.copyPiece(h)
		moved = true
	}
	if len(d.active) > alwaysPolled {
		if d.polls++; d.polls%reviewPolls == 0 {
			d.review(false)
		}
	}
	return moved
}

// drain delivers a batch of c's messages, starting with the front slot s.
//
// A message that ends a silence is probably awaited, and will be answered. So it
// is a batch by itself, and the answer's cache lines set out while the caller is
// still busy with it. They must be claimed now: while the peer read the last
// answer, its processor fetched the lines after that too.
func (d *device) drain(c *conn, s *slot, h transport.Handler) {
	racesync.Observe()
	if c.heard, c.unanswered = true, 0; !c.streaming && c.out.short != 0 {
		c.out.claimData()
	}
	if s.size > slotInline {
		d.deliverOutside(c, s, h)
	} else if !c.streaming || !d.deliverBurst(c, h) {
		h.Received(c.peer, s.header, c.in.popInline(s))
	}
	if !c.streaming {
		c.out.claim(0)
	}
	if c.in.releaseDue() && c.in.release() {
		c.call(d.self)
	}
}

// deliverBurst delivers the inline messages at the front, if h takes bursts.
func (d *device) deliverBurst(c *conn, h transport.Handler) bool {
	b, ok := h.(transport.BurstHandler)
	if ok {
		burst := c.in.popBurst(d.burst[:])
		racesync.Observe()
		b.ReceivedBurst(c.peer, burst)
	}
	return ok
}

// deliverOutside delivers a message whose payload is in the data area.
func (d *device) deliverOutside(c *conn, s *slot, h transport.Handler) {
	payload, ok := c.in.popOutside(s)
	if c.corrupt = c.corrupt || !ok; c.corrupt {
		d.report(c, errCorrupt)
		return
	}
	if s.size&timed != 0 && len(payload) > 0 {
		c.in.judge(c.in.crossingTime(payload))
	}
	h.Received(c.peer, s.header, payload)
}

func (d *device) Close() error {
	d.mu.Lock()
	closed := d.closed
	d.closed = true
	d.mu.Unlock()
	if closed {
		return nil
	}
	d.revokeAll() // Needs the sockets, which tell of peers' exits.
	err := d.mesh.Close()
	for _, c := range d.conns {
		err = errors.Join(err, c.release())
	}
	return errors.Join(err, d.bell.close(), d.releaseBoard())
}

func (d *device) releaseBoard() error {
	return errors.Join(unix.Close(d.boardFD), sharedmem.Unmap(d.boardMem))
}
