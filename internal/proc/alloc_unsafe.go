package proc

import "unsafe"

// The runtime keeps this linkable, and its signature fixed.
//
//go:linkname mallocgc runtime.mallocgc
func mallocgc(size uintptr, typ unsafe.Pointer, needzero bool) unsafe.Pointer

// Uncleared returns new memory of the collector's with any contents, for a caller
// that will overwrite all of it.
func Uncleared(size int) []byte {
	return unsafe.Slice((*byte)(mallocgc(uintptr(size), nil, false)), size)
}
