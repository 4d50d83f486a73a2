package tcp

import "github.com/gompi/gompi/packetpool"

// A buffer queues up to a packet's worth of bytes. It has memory only while it
// is not empty.
type buffer struct {
	packet     *packetpool.Packet // Nil if mem is from the heap.
	mem        []byte
	head, tail int
}

func (b *buffer) len() int      { return b.tail - b.head }
func (b *buffer) bytes() []byte { return b.mem[b.head:b.tail] }

// acquire gives an empty buffer memory: packet's or, if that is nil, the heap's.
// Waiting for a packet instead would let stalled peers stop all others.
func (b *buffer) acquire(pool *packetpool.Pool, packet *packetpool.Packet) {
	if b.packet = packet; packet != nil {
		b.mem = packet.Bytes()
	} else {
		b.mem = make([]byte, pool.PacketSize())
	}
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
func (b *buffer) consume(pool *packetpool.Pool, n int) {
	if b.head += n; b.head == b.tail {
		b.release(pool)
	}
}

func (b *buffer) release(pool *packetpool.Pool) {
	if b.packet != nil {
		pool.Put(b.packet)
	}
	*b = buffer{}
}
