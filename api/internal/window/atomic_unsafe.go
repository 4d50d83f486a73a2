package window

import (
	"sync/atomic"
	"unsafe"
)

// An Op is an atomic operator.
type Op uint8

// The operators. Those from And to Xor need integers.
const (
	Sum Op = iota
	Prod
	Min
	Max
	And
	Or
	Xor
	Replace
	Keep
	// CompareSwap has two operands: the replacement, then the expected bits.
	CompareSwap
)

// A Kind is the type of the words that an operator works on.
type Kind uint8

// The kinds.
const (
	Int32 Kind = iota
	Uint32
	Float32
	Int64
	Uint64
	Float64
)

// Word is any type that has a [Kind].
type Word interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64
}

// KindOf returns the kind of T.
func KindOf[T Word]() (k Kind) {
	one := T(1)
	if unsafe.Sizeof(one) == 8 {
		k = Int64
	}
	switch {
	case one/2 != 0:
		return k + Float32
	case -one > 0:
		return k + Uint32
	}
	return k
}

func (k Kind) size() int { return 4 << (k / Int64) }

// IsFloat reports whether the kind's words are floating-point numbers.
func (k Kind) IsFloat() bool { return k%Int64 == Float32 }

func aligned(b []byte, size int) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(b)))%uintptr(size) == 0
}

// apply combines each aligned word of place with its operand, atomically. It returns
// the bits that the last one had.
func (k Kind) apply(op Op, place, operands []byte) uint64 {
	switch k {
	case Int32:
		return apply[int32, uint32](op, place, operands)
	case Uint32:
		return apply[uint32, uint32](op, place, operands)
	case Float32:
		return apply[float32, uint32](op, place, operands)
	case Int64:
		return apply[int64, uint64](op, place, operands)
	case Uint64:
		return apply[uint64, uint64](op, place, operands)
	}
	return apply[float64, uint64](op, place, operands)
}

type bits interface{ uint32 | uint64 }

func at[B bits](b []byte, i int) *B {
	var word B
	return (*B)(unsafe.Pointer(&b[i:][:unsafe.Sizeof(word)][0]))
}

func apply[T Word, B bits](op Op, place, operands []byte) uint64 {
	var old B
	size := int(unsafe.Sizeof(old))
	for i := 0; i < len(place); i += size {
		word, operand := at[B](place, i), *at[B](operands, i)
		if op == Sum && T(1)/2 == 0 {
			old = add(word, operand) - operand
			continue
		}
		for {
			old = load(word)
			if op == Keep || op == CompareSwap && old != *at[B](operands, size) || compareSwap(word, old, combine[T](op, old, operand)) {
				break
			}
		}
	}
	return uint64(old)
}

func combine[T Word, B bits](op Op, a, b B) B {
	x, y := *(*T)(unsafe.Pointer(&a)), *(*T)(unsafe.Pointer(&b))
	switch op {
	case Sum:
		x += y
	case Prod:
		x *= y
	case Min:
		x = min(x, y)
	case Max:
		x = max(x, y)
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	default:
		return b
	}
	return *(*B)(unsafe.Pointer(&x))
}

func load[B bits](p *B) B {
	if unsafe.Sizeof(*p) == 4 {
		return B(atomic.LoadUint32((*uint32)(unsafe.Pointer(p))))
	}
	return B(atomic.LoadUint64((*uint64)(unsafe.Pointer(p))))
}

func add[B bits](p *B, delta B) B {
	if unsafe.Sizeof(*p) == 4 {
		return B(atomic.AddUint32((*uint32)(unsafe.Pointer(p)), uint32(delta)))
	}
	return B(atomic.AddUint64((*uint64)(unsafe.Pointer(p)), uint64(delta)))
}

func compareSwap[B bits](p *B, old, replacement B) bool {
	if unsafe.Sizeof(*p) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(unsafe.Pointer(p)), uint32(old), uint32(replacement))
	}
	return atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(p)), uint64(old), uint64(replacement))
}
