package progress

import (
	"sync/atomic"
	"unsafe"
)

// wordSize is the size and the alignment of what atomic operations work on.
const wordSize = 8

func aligned(b []byte) bool { return uintptr(unsafe.Pointer(unsafe.SliceData(b)))%wordSize == 0 }

// apply does an atomic action on the aligned word b, and returns its former value.
func (t *terms) apply(b []byte) uint64 {
	word := (*atomic.Uint64)(unsafe.Pointer((*[wordSize]byte)(b)))
	if t.action == actFetchAdd {
		return word.Add(t.operand) - t.operand
	}
	for {
		if old := word.Load(); old != t.compare || word.CompareAndSwap(old, t.operand) {
			return old
		}
	}
}
