//go:build linux

package model

import (
	"sync/atomic"
	"unsafe"
)

// The race detector does not see these copies, as it would not see an adapter's.

//go:norace
func load(addr uint64, into []byte) {
	if len(into) == 4 && addr%4 == 0 {
		native.PutUint32(into, atomic.LoadUint32((*uint32)(pointer(addr))))
	} else {
		copy(into, unsafe.Slice((*byte)(pointer(addr)), len(into)))
	}
}

//go:norace
func store(addr uint64, from []byte) {
	if len(from) == 4 && addr%4 == 0 {
		atomic.StoreUint32((*uint32)(pointer(addr)), native.Uint32(from))
	} else {
		copy(unsafe.Slice((*byte)(pointer(addr)), len(from)), from)
	}
}

// pointer takes an address of memory that is mapped, or pinned.
func pointer(addr uint64) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }
