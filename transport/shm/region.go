//go:build linux

package shm

import (
	"errors"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/transport"
)

var errNoKey = errors.New("all shared-memory keys are in use")

// regions is the private side of the board's keys.
//
// Revocation is a handshake of sequentially consistent words. A peer stores the
// key's id in its ring's using word, checks that the key still has that id,
// copies one piece and clears the word. The owner clears the id, then waits
// until no living peer's word holds it.
type regions struct {
	// buffers keeps each key's memory alive.
	buffers [][]byte
	free    []int
	lastID  uint64
}

// Register gives a region with remote access the handle of its key's index plus
// one. Others need nothing.
func (d *device) Register(buf []byte, access transport.Access) (transport.Region, error) {
	if access == 0 {
		return transport.Region{}, nil
	}
	r := &d.regions
	index := len(r.buffers)
	switch n := len(r.free); {
	case n > 0:
		index, r.free = r.free[n-1], r.free[:n-1]
		r.buffers[index] = buf
	case index < keyCount:
		r.buffers = append(r.buffers, buf)
	default:
		return transport.Region{}, errNoKey
	}

	k := &d.board.keys[index]
	k.access, k.address, k.length, k.segmentSize = uint64(access), addressOf(buf), uint64(len(buf)), 0
	if s, ok := d.config.Heap.Find(buf); ok {
		k.segmentOffset, k.segmentSize, k.segmentSkip = uint64(s.Offset), uint64(len(s.Bytes)), uint64(s.OffsetOf(buf))
	}
	r.lastID++
	racesync.Publish()
	k.id.Store(r.lastID)
	return transport.Region{Handle: uint64(index + 1), Key: transport.Key{Base: uint64(index), ID: r.lastID}}, nil
}

func (d *device) Deregister(region transport.Region) {
	if region.Handle != 0 {
		d.revoke(int(region.Handle - 1))
	}
}

func (d *device) revoke(index int) {
	id := d.board.keys[index].id.Swap(0)
	if id == 0 {
		return
	}
	d.mu.Lock()
	conns := d.conns // Only ever appended to.
	d.mu.Unlock()
	for _, c := range conns {
		var b spin.Backoff
		for c.in.using.Load() == id && !c.exited.Load() {
			b.Wait()
		}
	}
	racesync.Observe()
	d.regions.buffers[index] = nil
	d.regions.free = append(d.regions.free, index)
}

func (d *device) revokeAll() {
	for index := range d.regions.buffers {
		d.revoke(index)
	}
}
