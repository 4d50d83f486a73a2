package inproc

import (
	"sync/atomic"
	"unsafe"
)

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// contains reports whether inner is a part of outer.
func contains(outer, inner []byte) bool {
	return len(inner) <= len(outer) && address(inner)-address(outer) <= uintptr(len(outer)-len(inner))
}

// word returns b as an atomic word, or nil if it is not exactly an aligned one.
func word(b []byte) *atomic.Uint64 {
	if len(b) != wordSize || address(b)%wordSize != 0 {
		return nil
	}
	return (*atomic.Uint64)(unsafe.Pointer(&b[0]))
}
