package tcp

import (
	"sync"

	"github.com/gompi/gompi/packetpool"
)

// A stock supplies the memory of buffers.
type stock struct {
	packets *packetpool.Pool
	// jumbos hold any frame. They serve those that are longer than a packet, and stand
	// in when there is none: waiting for one would let stalled peers stop all others.
	jumbos sync.Pool
}

// A buffer queues bytes. It has memory only while it is not empty.
type buffer struct {
	// mem is that of packet or of jumbo.
	packet     *packetpool.Packet
	jumbo      *[]byte
	mem        []byte
	head, tail int
}

func (b *buffer) len() int      { return b.tail - b.head }
func (b *buffer) bytes() []byte { return b.mem[b.head:b.tail] }

// reserve makes room for size bytes in all. get takes a packet from the stock.
func (b *buffer) reserve(s *stock, size int, get func(*packetpool.Pool) *packetpool.Packet) {
	if size <= len(b.mem) {
		return
	}
	var next buffer
	if size <= s.packets.PacketSize() {
		next.packet = get(s.packets)
	}
	if next.packet != nil {
		next.mem = next.packet.Bytes()
	} else {
		next.jumbo = s.jumbos.Get().(*[]byte)
		next.mem = *next.jumbo
	}
	next.tail = copy(next.mem, b.bytes())
	b.release(s)
	*b = next
}

// compact moves the bytes to the front and returns the room behind them.
func (b *buffer) compact() []byte {
	if b.head > 0 {
		b.head, b.tail = 0, copy(b.mem, b.bytes())
	}
	return b.mem[b.tail:]
}

// extend appends n bytes, which must fit, for the caller to fill.
func (b *buffer) extend(n int) []byte {
	if b.tail+n > len(b.mem) {
		b.compact()
	}
	b.tail += n
	return b.mem[b.tail-n : b.tail]
}

// consume removes the first n bytes.
func (b *buffer) consume(s *stock, n int) {
	if b.head += n; b.head == b.tail {
		b.release(s)
	}
}

func (b *buffer) release(s *stock) {
	if b.packet != nil {
		s.packets.Put(b.packet)
	} else if b.jumbo != nil {
		s.jumbos.Put(b.jumbo)
	}
	*b = buffer{}
}
