//go:build linux

package verbs

import (
	"fmt"
	"os"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

const (
	// Between these bounds lies the number of buffers for messages on their way
	// out. They come back when the peer's adapter acknowledges, whatever the
	// peer itself is doing.
	minStaging, maxStaging = 4, 64
	// maxSpare bounds the receive buffers that widen the windows of busy peers.
	maxSpare = 1024
	// framing is a header, padded to keep a buffer's neighbours aligned.
	framing = 32
)

// buffers cuts packets into registered buffers of one message each. Packets are
// registered singly, since their arena would lock far more than is in use, and
// are kept until the device closes.
//
// A buffer is free, holds a message on its way out, or serves the receive queue
// for good. At least minStaging are not of the last kind.
type buffers struct {
	memory *memory
	pool   *packetpool.Pool
	stride int

	blocks    []*block
	all       []buffer
	free      []uint32 // Indexes into all.
	receiving int
	// staging is how many buffers may be made for sending, and spare how many
	// more may go to widen windows. Both leave most lockable memory to users.
	staging, spare int
}

type block struct {
	registration
	packet *packetpool.Packet // Nil if the bytes are from the Go heap.
}

type buffer struct {
	bytes   []byte
	segment provider.Segment
}

func (b *buffers) init(m *memory, pool *packetpool.Pool, payload int) {
	b.memory, b.pool = m, pool
	b.stride = (payload+framing-1)&^(framing-1) + framing
	b.spare = min(m.lockable/16/b.stride, maxSpare)
	b.staging = min(b.spare/2, maxStaging)
}

// provide frees n buffers that the device cannot do without. An empty pool
// does not stop it: those come from the Go heap.
func (b *buffers) provide(n int) error {
	for len(b.free) < n {
		if err := b.cut(b.pool.GetReserved()); err != nil {
			perPacket, page := b.pool.PacketSize()/b.stride, os.Getpagesize()
			packets := len(b.blocks) + (n-len(b.free)+perPacket-1)/perPacket
			need := packets * ((b.pool.PacketSize()+page-1)/page + 1) * page
			return fmt.Errorf("each device needs %s of locked memory for its buffers: %w", size(need), err)
		}
	}
	return nil
}

// tryProvide frees n buffers if the pool and the system allow it.
func (b *buffers) tryProvide(n int) bool {
	for len(b.free) < n {
		if packet := b.pool.Get(); packet == nil || b.cut(packet) != nil {
			return false
		}
	}
	return true
}

// cut adds the buffers of packet, or of as much Go memory if it is nil.
func (b *buffers) cut(packet *packetpool.Packet) error {
	k := &block{packet: packet}
	var bytes []byte
	if packet != nil {
		bytes = packet.Bytes()
	} else {
		bytes = make([]byte, b.pool.PacketSize())
	}
	if err := b.memory.register(&k.registration, bytes, provider.LocalWrite); err != nil {
		b.put(k)
		return err
	}
	b.blocks = append(b.blocks, k)
	for ; len(bytes) >= b.stride; bytes = bytes[b.stride:] {
		b.free = append(b.free, uint32(len(b.all)))
		b.all = append(b.all, buffer{bytes[:b.stride:b.stride], k.segment(bytes[:b.stride])})
	}
	return nil
}

func (b *buffers) put(k *block) {
	if k.packet != nil {
		b.pool.Put(k.packet)
	}
}

// canStage reports whether a buffer is free for sending, or could be made.
func (b *buffers) canStage() bool {
	return len(b.free) > 0 || len(b.all)-b.receiving < b.staging && b.tryProvide(1)
}

// toReceive returns how many buffers have to be free for n to be dedicated.
func (b *buffers) toReceive(n int) int {
	sending := len(b.all) - b.receiving - len(b.free)
	return n + max(minStaging-sending, 0)
}

// dedicate takes a free buffer for the receive queue.
func (b *buffers) dedicate() uint32 {
	b.receiving++
	return b.take()
}

func (b *buffers) take() uint32 {
	id := b.free[len(b.free)-1]
	b.free = b.free[:len(b.free)-1]
	return id
}

func (b *buffers) release(id uint32) { b.free = append(b.free, id) }

func (b *buffers) close() {
	for _, k := range b.blocks {
		b.memory.deregister(&k.registration)
		b.put(k)
	}
	*b = buffers{}
}
