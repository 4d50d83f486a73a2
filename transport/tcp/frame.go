package tcp

import (
	"encoding/binary"

	"github.com/gompi/gompi/transport"
)

// A frame is a header and then size bytes. The header, in little-endian order:
//
//	offset  0     4     8    16      24
//	        kind  size  A    B       C       a message
//	        kind  size  key  offset  extent  a piece
const (
	headerSize = 32
	maxFrame   = 1 << 30
)

type kind uint32

const (
	kindMessage kind = iota + 1
	kindPiece
	kindDenied // The sender is hanging up because of a piece that it got.
)

type frame struct {
	kind  kind
	size  uint32
	words transport.Header
}

func (f *frame) encode(b []byte) {
	_ = b[headerSize-1]
	binary.LittleEndian.PutUint32(b, uint32(f.kind))
	binary.LittleEndian.PutUint32(b[4:], f.size)
	binary.LittleEndian.PutUint64(b[8:], f.words.A)
	binary.LittleEndian.PutUint64(b[16:], f.words.B)
	binary.LittleEndian.PutUint64(b[24:], f.words.C)
}

func (f *frame) decode(b []byte) {
	_ = b[headerSize-1]
	f.kind = kind(binary.LittleEndian.Uint32(b))
	f.size = binary.LittleEndian.Uint32(b[4:])
	f.words.A = binary.LittleEndian.Uint64(b[8:])
	f.words.B = binary.LittleEndian.Uint64(b[16:])
	f.words.C = binary.LittleEndian.Uint64(b[24:])
}

// A piece is size bytes of a write, bound for offset in the region that key
// names. Its extent is all that remains of the write, so that one that overruns
// its region is denied before any of it lands.
type piece struct{ key, offset, size, extent uint64 }

func (p piece) frame() frame {
	return frame{kindPiece, uint32(p.size), transport.Header{A: p.key, B: p.offset, C: p.extent}}
}

func (f *frame) piece() piece {
	return piece{key: f.words.A, offset: f.words.B, size: uint64(f.size), extent: f.words.C}
}

// advance removes the first n bytes.
func (p *piece) advance(n int) {
	p.offset += uint64(n)
	p.size -= uint64(n)
	p.extent -= uint64(n)
}
