//go:build linux

package mlx5test

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/racesync"
)

func load(addr uint64, into []byte) {
	if len(into) == 4 && addr%4 == 0 {
		native.PutUint32(into, atomic.LoadUint32((*uint32)(pointer(addr))))
	} else {
		dma(into, unsafe.Slice((*byte)(pointer(addr)), len(into)))
	}
}

func store(addr uint64, from []byte) {
	if len(from) == 4 && addr%4 == 0 {
		atomic.StoreUint32((*uint32)(pointer(addr)), native.Uint32(from))
	} else {
		dma(unsafe.Slice((*byte)(pointer(addr)), len(from)), from)
	}
}

// dma copies unseen by the race detector, as an adapter does.
//
//go:norace
func dma(to, from []byte) {
	if !racesync.Enabled {
		copy(to, from)
		return
	}
	for i, b := range from { //nolint:staticcheck // The detector sees copy even here.
		to[i] = b
	}
}

// pointer takes an address of memory that is mapped, or pinned.
func pointer(addr uint64) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }
