package inproc

import (
	"sync"

	"github.com/gompi/gompi/transport"
)

// regions is a device's registered memory. Peers hold mu for reading while they
// are inside a region. The owner alone changes the table, so reads it freely.
type regions struct {
	owner uint64 // Tells this device's keys from those of others.

	mu     sync.RWMutex
	table  map[uint64]region
	lastID uint64 // Ids are never reused.
}

type region struct {
	bytes  []byte
	access transport.Access
}

func (rs *regions) add(r region) transport.Region {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.table == nil {
		rs.table = map[uint64]region{}
	}
	rs.lastID++
	rs.table[rs.lastID] = r
	return transport.Region{Handle: rs.lastID, Key: transport.Key{Base: rs.owner, ID: rs.lastID}}
}

func (rs *regions) remove(handle uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.table, handle)
}

func (rs *regions) removeAll() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.table = nil
}

// covers tells the owner whether t's local buffer is registered as t claims.
func (rs *regions) covers(t *transport.Transfer) bool {
	return len(t.Local) == 0 || contains(rs.table[t.Region.Handle].bytes, t.Local)
}

// resolve returns the bytes that a peer's transfer names, if it may use them.
// The caller holds mu for as long as it does.
func (rs *regions) resolve(t *transport.Transfer) ([]byte, bool) {
	r := rs.table[t.Remote.ID]
	size := uint64(len(r.bytes))
	if t.Remote.Base != rs.owner || r.access&t.Op == 0 || t.Offset > size || uint64(len(t.Local)) > size-t.Offset {
		return nil, false
	}
	return r.bytes[t.Offset:][:len(t.Local)], true
}
