//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

const (
	// maxCached bounds the ordinary slices that a device keeps registered.
	maxCached = 512 << 20
	// A cached slice is dropped once it has been idle from one sweep to the next.
	sweepInterval = time.Second
)

// A region is a registration that [transport.Region.Handle] can name.
type region struct {
	registration
	handle uint64
	users  int
	cache  *cache // Nil unless it outlives its users.
	// lastUse is the cache's clock when the last user left.
	lastUse uint64
}

// regions holds what callers have registered. A region that peers may reach is
// made for one caller and revoked when that is done. One for local use is kept
// for the next, if its memory is of a kind that cannot be replaced meanwhile.
type regions struct {
	memory *memory
	heap   *sharedmem.Heap
	// A handle is an index into table, plus a random first that tells this
	// device's handles from another's.
	first  uint64
	table  []*region
	unused []*region

	segments cache // Whole segments of the heap.
	slices   cache // Go's own memory.
	sweeper  *time.Timer
	sweeping bool
}

func (rs *regions) init(m *memory, heap *sharedmem.Heap, later func(func())) {
	rs.memory, rs.heap, rs.first = m, heap, rand.Uint64()
	rs.segments = cache{limit: m.lockable / 8, drop: rs.drop}
	rs.slices = cache{limit: min(m.lockable/8, maxCached), drop: rs.drop}
	rs.sweeper = time.AfterFunc(sweepInterval, func() { later(rs.sweep) })
	rs.sweeper.Stop()
	m.reclaim = func() bool { return rs.slices.dropIdle()+rs.segments.dropIdle() > 0 }
}

func (d *device) Register(buf []byte, access transport.Access) (transport.Region, error) {
	r, err := d.regions.acquire(buf, access&d.limits.Ops)
	if err != nil {
		return transport.Region{}, fmt.Errorf("verbs: port %s: %w", d.port.Port, err)
	}
	r.users++
	if access == 0 {
		return transport.Region{Handle: r.handle}, nil
	}
	return transport.Region{Handle: r.handle, Key: transport.Key{Base: provider.Address(buf), ID: uint64(r.RemoteKey)}}, nil
}

func (d *device) Deregister(tr transport.Region) {
	r := d.regions.lookup(tr)
	if r == nil { // Close has revoked it.
		return
	}
	r.users--
	if r.cache != nil {
		r.cache.touch(r)
	} else {
		d.regions.drop(r)
	}
}

// lookup returns the region that is in use under tr's handle, if any.
func (rs *regions) lookup(tr transport.Region) *region {
	if i := tr.Handle - rs.first; i < uint64(len(rs.table)) && rs.table[i].users > 0 {
		return rs.table[i]
	}
	return nil
}

func (rs *regions) acquire(buf []byte, access transport.Access) (*region, error) {
	if len(buf) == 0 {
		return nil, errors.New("register: the buffer is empty")
	}
	if access == 0 {
		if r := rs.cached(buf); r != nil {
			return r, nil
		}
	}
	flags := accessFlags(access)
	r, err := rs.create(buf, flags)
	if errors.Is(err, unix.EFAULT) && access&^transport.Read == 0 {
		// The memory may be read-only, and still serve as a source.
		return rs.create(buf, flags&^provider.LocalWrite)
	}
	if err == nil && access == 0 && len(buf) <= rs.slices.limit && collected(buf) && rs.slices.makeRoom(len(buf)) {
		rs.slices.add(r)
		rs.scheduleSweep()
	}
	return r, err
}

// cached returns a local region that covers buf, if there is one or buf is in a
// segment of the heap that can become one.
func (rs *regions) cached(buf []byte) *region {
	segment, ok := rs.heap.Find(buf)
	if !ok {
		return rs.slices.find(buf)
	}
	r := rs.segments.find(buf)
	if r != nil || !rs.segments.makeRoom(len(segment.Bytes)) {
		return r
	}
	rs.heap.Pin(segment)
	r, err := rs.create(segment.Bytes, provider.LocalWrite)
	if err != nil {
		return nil // Buf alone may yet fit.
	}
	rs.segments.add(r)
	return r
}

func accessFlags(access transport.Access) provider.Access {
	flags := provider.LocalWrite
	if access&transport.Read != 0 {
		flags |= provider.RemoteRead
	}
	if access&transport.Write != 0 {
		flags |= provider.RemoteWrite
	}
	if access&(transport.FetchAdd|transport.CompareSwap) != 0 {
		flags |= provider.RemoteAtomic
	}
	return flags
}

func (rs *regions) create(buf []byte, flags provider.Access) (*region, error) {
	if len(rs.unused) == 0 {
		r := &region{handle: rs.first + uint64(len(rs.table))}
		rs.table, rs.unused = append(rs.table, r), append(rs.unused, r)
	}
	r := rs.unused[len(rs.unused)-1]
	rs.unused = rs.unused[:len(rs.unused)-1]
	if err := rs.memory.register(&r.registration, buf, flags); err != nil {
		rs.unused = append(rs.unused, r)
		return nil, err
	}
	return r, nil
}

func (rs *regions) drop(r *region) {
	rs.memory.deregister(&r.registration)
	rs.unused = append(rs.unused, r)
}

func (rs *regions) scheduleSweep() {
	if !rs.sweeping && len(rs.slices.entries) > 0 {
		rs.sweeping = true
		rs.sweeper.Reset(sweepInterval)
	}
}

func (rs *regions) sweep() {
	rs.slices.sweep()
	rs.sweeping = false
	rs.scheduleSweep()
}

func (rs *regions) close() {
	rs.sweeper.Stop()
	for _, r := range rs.table {
		if r.bytes != nil {
			rs.memory.deregister(&r.registration)
		}
	}
	*rs = regions{}
}
