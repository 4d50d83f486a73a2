package kernel

import "unsafe"

// A vector loop's number is an operator plus, unless that is bitwise, a lane.
const (
	laneI8 = iota
	laneI16
	laneI32
	laneI64
	laneF32
	laneF64
	// Only Min and Max tell unsigned lanes from signed ones.
	laneU8
	laneU16
	laneU32
	laneU64

	opSum  = 0
	opProd = opSum + laneU8
	opMin  = opProd + laneU8
	opMax  = opMin + laneU64 + 1
	opAnd  = opMax + laneU64 + 1
	opOr   = opAnd + 1
	opXor  = opOr + 1
	loops  = opXor + 1
)

// The functions of a type below fold to constants, for named types too.

func sizeOf[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

// isComplex relies on this: every other number is aligned to its size.
func isComplex[T number]() bool {
	var p *T
	return unsafe.Alignof(*p) < unsafe.Sizeof(*p)
}

var _ [8]byte = [unsafe.Alignof(float64(0))]byte{}

func laneOf[T number]() int {
	one := T(1)
	size := int(unsafe.Sizeof(one))
	if one/2 != 0 {
		return laneF32 + size/8
	}
	return laneI8 + size/2 - size/8
}

func orderedLaneOf[T ordered]() int {
	if zero := T(0); zero-1 > 0 {
		return laneOf[T]() + laneU8
	}
	return laneOf[T]()
}

// as views s as elements of a type whose size divides that of its own.
func as[To, From any](s []From) []To {
	var from *From
	var to *To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*(unsafe.Sizeof(*from)/unsafe.Sizeof(*to)))
}

// suitsVectors reports whether n elements repay a call of assembly.
func suitsVectors(n int) bool { return n >= 4 && hasVectors }

// vectors runs a vector loop over slices of one length.
func vectors[T any](loop int, dst, a, b []T) {
	runLoop(loop, unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(a)),
		unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(dst))*unsafe.Sizeof(dst[0]))
}
