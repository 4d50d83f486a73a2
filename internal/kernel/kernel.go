// Package kernel holds the loops of the built-in operators: vector ones where the
// processor has them, and plain ones elsewhere.
//
// Both give the same bits. Go leaves open which of two NaNs an operation keeps, so
// the plain loops spell it out: the left one.
//
// Each function sets dst[i] = a[i] ∘ b[i], and panics unless the lengths are
// equal. dst may be a or b, but must not overlap them otherwise.
package kernel

import "fmt"

type (
	integer interface {
		~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
	}
	ordered interface {
		integer | ~float32 | ~float64
	}
	number interface {
		ordered | ~complex64 | ~complex128
	}
)

// Operands checks the lengths, in a way that spares the loops their own checks.
func Operands[T any](dst, a, b []T) (x, y []T) {
	if len(a) != len(dst) || len(b) != len(dst) {
		panic(lengthsDiffer{len(dst), len(a), len(b)})
	}
	return a[:len(dst)], b[:len(dst)]
}

type lengthsDiffer struct{ dst, a, b int }

func (l lengthsDiffer) Error() string {
	return fmt.Sprintf("gompi: operator called with lengths %d, %d and %d", l.dst, l.a, l.b)
}

// IsNaN reports whether x is a NaN. For integers it compiles to nothing.
func IsNaN[T comparable](x T) bool { return x != x } //nolint:gocritic // That defines a NaN.

// Sum adds.
func Sum[T number](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	switch {
	case isComplex[T]() && sizeOf[T]() == 8:
		Sum(as[float32](dst), as[float32](a), as[float32](b))
	case isComplex[T]():
		Sum(as[float64](dst), as[float64](a), as[float64](b))
	case suitsVectors(len(dst)):
		vectors(opSum+laneOf[T](), dst, a, b)
	default:
		for i, x := range a {
			y := b[i]
			if IsNaN(x) {
				y = x
			}
			dst[i] = x + y
		}
	}
}

// Prod multiplies. Complex numbers always take the plain loop.
func Prod[T number](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if !isComplex[T]() && suitsVectors(len(dst)) {
		vectors(opProd+laneOf[T](), dst, a, b)
		return
	}
	for i, x := range a {
		y := b[i]
		if !isComplex[T]() && IsNaN(x) {
			y = x
		}
		dst[i] = x * y
	}
}

// Min keeps the lesser, or a NaN. Negative zero is less than zero.
func Min[T ordered](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if suitsVectors(len(dst)) {
		vectors(opMin+orderedLaneOf[T](), dst, a, b)
		return
	}
	for i, x := range a {
		dst[i] = unlessNaN(min(x, b[i]), x, b[i])
	}
}

// Max keeps the greater, or a NaN.
func Max[T ordered](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if suitsVectors(len(dst)) {
		vectors(opMax+orderedLaneOf[T](), dst, a, b)
		return
	}
	for i, x := range a {
		dst[i] = unlessNaN(max(x, b[i]), x, b[i])
	}
}

// unlessNaN returns the first NaN of x and y, or else result.
func unlessNaN[T ordered](result, x, y T) T {
	switch {
	case IsNaN(x):
		return x
	case IsNaN(y):
		return y
	}
	return result
}

// And is bitwise and.
func And[T integer](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if suitsVectors(len(dst)) {
		vectors(opAnd, dst, a, b)
		return
	}
	for i, x := range a {
		dst[i] = x & b[i]
	}
}

// Or is bitwise or.
func Or[T integer](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if suitsVectors(len(dst)) {
		vectors(opOr, dst, a, b)
		return
	}
	for i, x := range a {
		dst[i] = x | b[i]
	}
}

// Xor is bitwise exclusive or.
func Xor[T integer](dst, a, b []T) {
	a, b = Operands(dst, a, b)
	if suitsVectors(len(dst)) {
		vectors(opXor, dst, a, b)
		return
	}
	for i, x := range a {
		dst[i] = x ^ b[i]
	}
}
