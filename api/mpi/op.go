package mpi

import "fmt"

// An Op sets dst[i] = a[i] ∘ b[i] for slices of one length. It must be
// associative, and allow dst to be a or b. It need not commute: a always comes
// from lower ranks than b. It may run on any goroutine and any part of a buffer.
type Op[T any] func(dst, a, b []T)

// OpOf returns the operator that applies f to each pair of elements.
func OpOf[T any](f func(a, b T) T) Op[T] {
	if f == nil {
		return nil
	}
	return func(dst, a, b []T) {
		a, b = operands(dst, a, b)
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
}

// operands checks the lengths, in a way that spares the loops their own checks.
func operands[T any](dst, a, b []T) (x, y []T) {
	if len(a) != len(dst) || len(b) != len(dst) {
		panic(lengthsDiffer{len(dst), len(a), len(b)})
	}
	return a[:len(dst)], b[:len(dst)]
}

type lengthsDiffer struct{ dst, a, b int }

func (l lengthsDiffer) Error() string {
	return fmt.Sprintf("gompi: operator called with lengths %d, %d and %d", l.dst, l.a, l.b)
}

type (
	// Integer is any integer type.
	Integer interface {
		~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
	}
	// Real is any number type that has an order.
	Real interface {
		Integer | ~float32 | ~float64
	}
	// Number is any number type.
	Number interface {
		Real | ~complex64 | ~complex128
	}
)

// Sum is the [Op] that adds.
func Sum[T Number](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

// Prod is the [Op] that multiplies.
func Prod[T Number](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

// Min is the [Op] that keeps the lesser, or a NaN.
func Min[T Real](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = min(a[i], b[i])
	}
}

// Max is the [Op] that keeps the greater, or a NaN.
func Max[T Real](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

// BitAnd is the [Op] of bitwise and.
func BitAnd[T Integer](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] & b[i]
	}
}

// BitOr is the [Op] of bitwise or.
func BitOr[T Integer](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] | b[i]
	}
}

// BitXor is the [Op] of bitwise exclusive or.
func BitXor[T Integer](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] ^ b[i]
	}
}

// And is the [Op] of logical and.
func And[T ~bool](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] && b[i]
	}
}

// Or is the [Op] of logical or.
func Or[T ~bool](dst, a, b []T) {
	a, b = operands(dst, a, b)
	for i := range dst {
		dst[i] = a[i] || b[i]
	}
}
