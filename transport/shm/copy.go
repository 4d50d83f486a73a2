//go:build linux

package shm

import (
	"fmt"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
)

// pieceSize bounds what one Poll copies, and with it how long the device's
// caller, the garbage collector and a revocation have to wait.
const pieceSize = 256 << 10

// A copyQueue holds the posted transfers in order. Each shrinks as it is done.
type copyQueue struct {
	items []transport.Transfer
	head  int
}

func (q *copyQueue) empty() bool { return len(q.items) == 0 }

// pop removes the first transfer, and reuses the array once half is spent.
func (q *copyQueue) pop() transport.Transfer {
	t := q.items[q.head]
	if q.head++; 2*q.head >= len(q.items) {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	return t
}

func (d *device) Post(t transport.Transfer) transport.Status {
	if d.peers.Get(t.Peer) == nil {
		d.mesh.Connect(t.Peer)
		return transport.Retry
	}
	d.copies.items = append(d.copies.items, t)
	if d.board.asleep.Load() != 0 {
		d.callSelf()
	}
	return transport.Done
}

// copyPiece advances the first transfer.
func (d *device) copyPiece(h transport.Handler) {
	t := &d.copies.items[d.copies.head]
	c := d.peers.Get(t.Peer)
	c.out.using.Store(t.Remote.ID)
	racesync.Observe()
	n, err := d.copyThroughKey(c, t)
	racesync.Publish()
	c.out.using.Store(0)
	if t.Local, t.Offset = t.Local[n:], t.Offset+uint64(n); err != nil || len(t.Local) == 0 {
		h.Finished(d.copies.pop().Token, err)
	}
}

// copyThroughKey checks all that is left of t against the peer's key, and
// copies its first piece.
func (d *device) copyThroughKey(c *conn, t *transport.Transfer) (int, error) {
	if t.Remote.Base >= keyCount || t.Remote.ID == 0 {
		return 0, transport.ErrAccess
	}
	k := &c.board.keys[t.Remote.Base]
	if k.id.Load() != t.Remote.ID || k.access&uint64(t.Op) == 0 || !within(t.Offset, len(t.Local), k.length) {
		return 0, transport.ErrAccess
	}
	local := t.Local[:min(len(t.Local), pieceSize)]

	if remote := c.heapBytes(k, t.Offset, len(local)); remote != nil {
		if t.Op == transport.Read {
			return copy(local, remote), nil
		}
		return copy(remote, local), nil
	}
	if c.pid == 0 || c.exited.Load() { // An exited peer's id may be another's by now.
		return 0, transport.ErrRefused
	}
	call := uintptr(unix.SYS_PROCESS_VM_WRITEV)
	if t.Op == transport.Read {
		call = unix.SYS_PROCESS_VM_READV
	}
	n, errno := crossCopy(call, c.pid, local, k.address+t.Offset)
	switch errno {
	case 0:
		return n, nil
	case unix.EPERM, unix.EACCES, unix.ENOSYS:
		c.pid = 0
		d.config.Notice(fmt.Sprintf("cross-process copy is refused (%v), so large messages are copied twice", errno))
	}
	return 0, transport.ErrRefused
}

// Map implements [transport.Mapper].
func (d *device) Map(peer int, key transport.Key) []byte {
	c := d.peers.Get(peer)
	if c == nil || key.Base >= keyCount || key.ID == 0 {
		return nil
	}
	k := &c.board.keys[key.Base]
	if k.id.Load() != key.ID || k.length > math.MaxInt64 {
		return nil
	}
	mem := c.heapBytes(k, 0, int(k.length))
	if mem == nil || k.id.Load() != key.ID { // The key may have been reused meanwhile.
		return nil
	}
	segment := c.segments[k.segmentOffset]
	c.mappings = slices.DeleteFunc(c.mappings, func(m []byte) bool { return addressOf(m) == addressOf(segment) })
	return mem[:len(mem):len(mem)]
}

func within(offset uint64, n int, length uint64) bool {
	return offset <= length && uint64(n) <= length-offset
}

// heapBytes returns n bytes of a region, or nil unless it can map them from the
// peer's heap.
func (c *conn) heapBytes(k *key, offset uint64, n int) []byte {
	at, size, skip := k.segmentOffset, k.segmentSize, k.segmentSkip+offset
	if size == 0 || size > math.MaxInt64 || at > math.MaxInt64 {
		return nil
	}
	segment, ok := c.segments[at]
	if !ok {
		segment, _ = c.mapFile(c.heap, int64(at), int(size)) // System calls remain.
		if c.segments == nil {
			c.segments = map[uint64][]byte{}
		}
		c.segments[at] = segment
	}
	if !within(skip, n, uint64(len(segment))) {
		return nil
	}
	return segment[skip:][:n]
}

// failCopies ends the transfers to peer.
func (d *device) failCopies(peer int, err error, h transport.Handler) {
	for range len(d.copies.items) - d.copies.head {
		if t := d.copies.pop(); t.Peer == peer {
			h.Finished(t.Token, err)
		} else {
			d.copies.items = append(d.copies.items, t)
		}
	}
}
