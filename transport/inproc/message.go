package inproc

import (
	"encoding/binary"

	"github.com/gompi/gompi/transport"
)

// Messages queue back to back in byte slices, so that a small one is a single
// cache line for its receiver to fetch, and a queue has no pointers to scan:
//
//	header (24 bytes), peer (4), kind (2 bits), length (30 bits), payload
const (
	envelopeSize = 32
	lengthBits   = 30
)

type kind uint32

const (
	data  kind = iota
	hello      // The peer has connected, to make transfers.
	down       // The route to the peer is severed.
)

// A message is data from a peer, or a notice about it.
type message struct {
	header  transport.Header
	peer    int
	kind    kind
	payload []byte
}

func (m *message) size() int { return envelopeSize + len(m.payload) }

// appendTo appends m to a queue. The payload may lie in the queue's spare
// capacity, if it starts no earlier than where it will end up.
func (m *message) appendTo(queue []byte) []byte {
	queue = binary.LittleEndian.AppendUint64(queue, m.header.A)
	queue = binary.LittleEndian.AppendUint64(queue, m.header.B)
	queue = binary.LittleEndian.AppendUint64(queue, m.header.C)
	queue = binary.LittleEndian.AppendUint32(queue, uint32(m.peer))
	queue = binary.LittleEndian.AppendUint32(queue, uint32(m.kind)<<lengthBits|uint32(len(m.payload)))
	return append(queue, m.payload...)
}

// cut sets m to the first message of a queue, and returns the rest.
func (m *message) cut(queue []byte) []byte {
	word := binary.LittleEndian.Uint32(queue[28:])
	end := envelopeSize + int(word%(1<<lengthBits))
	m.header.A = binary.LittleEndian.Uint64(queue)
	m.header.B = binary.LittleEndian.Uint64(queue[8:])
	m.header.C = binary.LittleEndian.Uint64(queue[16:])
	m.peer = int(binary.LittleEndian.Uint32(queue[24:]))
	m.kind = kind(word >> lengthBits)
	m.payload = queue[envelopeSize:end:end]
	return queue[end:]
}
