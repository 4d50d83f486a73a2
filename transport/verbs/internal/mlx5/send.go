//go:build linux

package mlx5

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

// maxBlocks leaves the adapter's count of 16 bits able to tell full from empty.
const maxBlocks = 1 << 15

// A qp's ring has room for its depth in requests of the largest size, so the
// caller's bound on requests keeps it from overflowing.
type qp struct {
	*uverbs.QP
	sends    ring[block]
	ids      []uint64 // Of the request that starts on each block.
	page     []byte
	register *register

	next   uint16 // Counts blocks.
	unrung int    // Counts the requests since the last doorbell.
	// These describe the newest request: its first word, and where it lies.
	control         uint64
	first, segments int
}

func (q *queues) NewQP(tag uint32, depth, inline int) (provider.QP, error) {
	a := q.adapter
	largest := blocks(inlineSegments(inline))
	if depth < 1 || inline < 0 || inlineSegments(inline) > maxSegments || largest*blockSize > int(a.caps.MaxSqDescSz) ||
		depth > min(int(a.caps.MaxSendWqebb), maxBlocks)/largest {
		return nil, fmt.Errorf("create queue pair for %d requests with %d bytes inline: %w", depth, inline, unix.EINVAL)
	}
	sends, err := newRing[block](depth * largest)
	if err != nil {
		return nil, err
	}
	p := &qp{sends: sends, ids: make([]uint64, len(sends.entries)), page: a.page}
	in := createQP{SqWqeCount: uint32(len(sends.entries)), Uidx: q.enrol(p.ids)}
	in.BufAddr, in.DBAddr = sends.addresses()
	var out createQPResp
	if p.QP, err = a.NewQP(q.cq, q.srq, tag, depth, inline, uverbs.Private{In: uverbs.Bytes(&in), Out: uverbs.Bytes(&out)}); err != nil {
		return nil, errors.Join(err, unmap(sends.mapping))
	}
	if int(out.BfregIndex) >= len(a.registers) {
		return nil, errors.Join(fmt.Errorf("the kernel chose doorbell register %d, which is not on the page", out.BfregIndex), p.Close())
	}
	p.register = &a.registers[out.BfregIndex]
	return p, nil
}

// inlineSegments returns the size of a send with so many bytes inside.
func inlineSegments(size int) int {
	if size == 0 {
		return 1
	}
	return (inlineOffset + size + segmentSize - 1) / segmentSize
}

func blocks(segments int) int { return int((uint(segments)*segmentSize + blockSize - 1) / blockSize) }

// start writes a request's control segment, and returns its first block.
func (q *qp) start(r *provider.Request, opcode uint32, segments int) *block {
	q.first, q.segments = int(q.next)&(len(q.ids)-1), segments
	q.control = uint64(uint32(q.next)<<8|opcode)<<32 | uint64(q.Number()<<8|uint32(segments))
	q.ids[q.first] = r.ID
	q.next += uint16(blocks(segments))
	q.unrung++

	var flags, immediate uint32
	if r.Flags&provider.Signal != 0 {
		flags = controlSignal
	}
	if opcode == opSend {
		immediate = r.Immediate
	}
	b := &q.sends.entries[q.first]
	bigEndian.PutUint64(b[0:], q.control)
	bigEndian.PutUint32(b[8:], flags)
	binary.NativeEndian.PutUint32(b[12:], immediate)
	return b
}

// formats holds each operation's code, and its segments up to that of the data.
// All fit in a block, so only inline data can wrap.
var formats = [...]struct {
	opcode   uint32
	segments int
}{
	provider.Send:        {opSend, 1},
	provider.Write:       {opWrite, 2},
	provider.Read:        {opRead, 2},
	provider.CompareSwap: {opCompareSwap, 3},
	provider.FetchAdd:    {opFetchAdd, 3},
}

func (q *qp) Push(r *provider.Request) {
	format := formats[r.Op]
	var b *block
	if r.Local.Length == 0 { // A segment of length zero would have 2 GiB.
		b = q.start(r, format.opcode, format.segments)
	} else {
		b = q.start(r, format.opcode, format.segments+1)
		putData(b[format.segments*segmentSize:], r.Local)
	}
	if r.Op != provider.Send {
		bigEndian.PutUint64(b[segmentSize:], r.RemoteAddr)
		bigEndian.PutUint64(b[segmentSize+8:], uint64(r.RemoteKey)<<32)
	}
	switch operands := b[2*segmentSize:]; r.Op {
	case provider.FetchAdd:
		bigEndian.PutUint64(operands, r.CompareAdd)
	case provider.CompareSwap:
		bigEndian.PutUint64(operands, r.Swap)
		bigEndian.PutUint64(operands[8:], r.CompareAdd)
	}
}

func putData(segment []byte, s provider.Segment) {
	bigEndian.PutUint64(segment[8:], s.Addr)
	bigEndian.PutUint64(segment, uint64(s.Length)<<32|uint64(s.Lkey))
}

func (q *qp) PushInline(r *provider.Request, head, body []byte) {
	size := len(head) + len(body)
	b := q.start(r, opSend, inlineSegments(size))
	if size > 0 {
		bigEndian.PutUint32(b[segmentSize:], inlineBit|uint32(size))
		q.put(q.put(q.first*blockSize+inlineOffset, head), body)
	}
}

// put copies data to an offset in the ring, and returns the offset after them.
func (q *qp) put(offset int, data []byte) int {
	ring := q.sends.bytes
	if n := copy(ring[offset:], data); n < len(data) {
		return copy(ring, data[n:])
	}
	return offset + len(data)
}

func (q *qp) Ring() error {
	if q.unrung == 0 {
		return nil
	}
	r, record := q.register, &q.sends.record[recordSends]
	if q.unrung == 1 && q.segments > 1 && q.segments*segmentSize <= r.half {
		flame(record, uint32(q.next), &q.page[r.at], q.sends.entries, q.first, blocks(q.segments))
	} else {
		knock(record, uint32(q.next), &q.page[r.at], q.control)
	}
	r.at ^= r.half
	q.unrung = 0
	return nil
}

func (q *qp) Close() error { return errors.Join(q.QP.Close(), unmap(q.sends.mapping)) }
