package sharedmem

import "unsafe"

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// OffsetOf returns how far into the segment b starts. If b starts elsewhere,
// the result is negative or at least the segment's length.
func (s Segment) OffsetOf(b []byte) int {
	return int(uintptr(pointer(b)) - uintptr(pointer(s.Bytes)))
}
