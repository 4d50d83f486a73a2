// Package packetpool supplies fixed-size buffers from per-processor pools.
//
// Get and Put touch only the free list of the processor that runs the caller,
// and allocate nothing. An empty list steals half of another, and the pool
// grows only when all are empty.
//
// Packets are cut from arenas: page-aligned mappings outside the Go heap, which
// never move, so that a back end can register each one once. The pool itself
// never touches their memory.
package packetpool

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	packetAlign   = 64 // A cache line.
	maxPacketSize = 1 << 30
)

// Config sizes a [Pool].
type Config struct {
	// PacketSize is the length of each packet in bytes.
	PacketSize int
	// Limit is how many packets the pool may grow to, its reserve included.
	Limit int
	// Reserve is how many of them are only for [Pool.GetReserved].
	Reserve int
}

// A Pool lends packets. Its methods are safe from any goroutine.
type Pool struct {
	packetSize      int
	common, reserve stock

	mu     sync.Mutex
	arenas []*Arena
}

// A Packet is a buffer that belongs to its holder from Get until Put.
type Packet struct {
	bytes []byte
	arena *Arena
	stock *stock
	next  *Packet // In a free list.
	lent  bool
	_     [79]byte // Neighbours are in use on other processors.
}

// Bytes returns the whole packet, which starts on a cache line and holds
// whatever its last user left.
func (p *Packet) Bytes() []byte { return p.bytes }

// Arena returns the mapping that contains the packet.
func (p *Packet) Arena() *Arena { return p.arena }

// Release puts the packet back in its pool.
func (p *Packet) Release() { p.stock.pool.Put(p) }

// An Arena is a page-aligned mapping that lasts until its pool closes.
type Arena struct {
	index int
	bytes []byte
}

// Index numbers a pool's arenas densely from zero, in order of creation.
func (a *Arena) Index() int { return a.index }

// Bytes returns the whole arena.
func (a *Arena) Bytes() []byte { return a.bytes }

// New returns a pool that has mapped nothing yet.
func New(c Config) (*Pool, error) {
	switch {
	case c.PacketSize < 1 || c.PacketSize > maxPacketSize:
		return nil, fmt.Errorf("packetpool: packet size %d is not between 1 and %d", c.PacketSize, maxPacketSize)
	case c.Limit < 1:
		return nil, fmt.Errorf("packetpool: limit %d is not positive", c.Limit)
	case c.Reserve < 0 || c.Reserve > c.Limit:
		return nil, fmt.Errorf("packetpool: reserve %d is not between 0 and the limit, %d", c.Reserve, c.Limit)
	}
	p := &Pool{packetSize: c.PacketSize}
	p.common.init(p, c.Limit-c.Reserve)
	p.reserve.init(p, c.Reserve)
	return p, nil
}

// PacketSize returns the length of each packet.
func (p *Pool) PacketSize() int { return p.packetSize }

// Get lends a packet. It returns nil only if all outside the reserve are lent,
// the system has no memory for more, or the pool is closed.
func (p *Pool) Get() *Packet { return p.common.get() }

// GetReserved is Get for receive refills, which must go on when other traffic
// has taken all it may. It uses the reserve first, so refills that fit in the
// reserve take nothing from Get.
func (p *Pool) GetReserved() *Packet {
	if packet := p.reserve.get(); packet != nil {
		return packet
	}
	return p.common.get()
}

// Put takes back a packet. It panics if the pool has not lent it.
func (p *Pool) Put(packet *Packet) {
	if !packet.lent || packet.stock.pool != p {
		panic("packetpool: Put of a packet that this pool has not lent")
	}
	packet.stock.put(packet)
}

// Close unmaps the arenas. Packets that are still lent may be put back, but
// their bytes must not be touched.
func (p *Pool) Close() error {
	p.common.close()
	p.reserve.close()

	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	for _, a := range p.arenas {
		err = errors.Join(err, unix.Munmap(a.bytes))
	}
	p.arenas = nil
	if err != nil {
		return fmt.Errorf("packetpool: unmap arena: %w", err)
	}
	return nil
}

// stride is the distance between an arena's packets.
func (p *Pool) stride() int { return (p.packetSize + packetAlign - 1) &^ (packetAlign - 1) }

// carve maps a new arena and cuts it into n packets, or none if it cannot.
func (p *Pool) carve(n int) []Packet {
	stride := p.stride()
	mem, err := unix.Mmap(-1, 0, n*stride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	p.mu.Lock()
	arena := &Arena{index: len(p.arenas), bytes: mem}
	p.arenas = append(p.arenas, arena)
	p.mu.Unlock()

	packets := make([]Packet, n)
	for i := range packets {
		packets[i] = Packet{bytes: mem[i*stride:][:p.packetSize:p.packetSize], arena: arena}
	}
	return packets
}
