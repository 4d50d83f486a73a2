package mpi

import "github.com/gompi/gompi/internal/kernel"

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
		a, b = kernel.Operands(dst, a, b)
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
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
func Sum[T Number](dst, a, b []T) { kernel.Sum(dst, a, b) }

// Prod is the [Op] that multiplies.
func Prod[T Number](dst, a, b []T) { kernel.Prod(dst, a, b) }

// Min is the [Op] that keeps the lesser, or a NaN. Negative zero is less than zero.
func Min[T Real](dst, a, b []T) { kernel.Min(dst, a, b) }

// Max is the [Op] that keeps the greater, or a NaN.
func Max[T Real](dst, a, b []T) { kernel.Max(dst, a, b) }

// BitAnd is the [Op] of bitwise and.
func BitAnd[T Integer](dst, a, b []T) { kernel.And(dst, a, b) }

// BitOr is the [Op] of bitwise or.
func BitOr[T Integer](dst, a, b []T) { kernel.Or(dst, a, b) }

// BitXor is the [Op] of bitwise exclusive or.
func BitXor[T Integer](dst, a, b []T) { kernel.Xor(dst, a, b) }

// And is the [Op] of logical and.
func And[T ~bool](dst, a, b []T) { kernel.And(bytesOf(dst), bytesOf(a), bytesOf(b)) }

// Or is the [Op] of logical or.
func Or[T ~bool](dst, a, b []T) { kernel.Or(bytesOf(dst), bytesOf(a), bytesOf(b)) }

// A Loc is a value and where it was found, such as a rank or a global index.
type Loc[T Real] struct {
	Value T
	Index int
}

// MinLoc is the [Op] that keeps the lesser value, or a NaN, with its index. Of
// equal values, and of two NaNs, it keeps the one with the lesser index.
func MinLoc[T Real](dst, a, b []Loc[T]) {
	a, b = kernel.Operands(dst, a, b)
	for i, x := range a {
		y := b[i]
		dst[i] = x.or(y, x.Value < y.Value, y.Value < x.Value)
	}
}

// MaxLoc is [MinLoc] for the greater value.
func MaxLoc[T Real](dst, a, b []Loc[T]) {
	a, b = kernel.Operands(dst, a, b)
	for i, x := range a {
		y := b[i]
		dst[i] = x.or(y, x.Value > y.Value, y.Value > x.Value)
	}
}

// or chooses between l and other, given whose value is the better, if either.
func (l Loc[T]) or(other Loc[T], wins, loses bool) Loc[T] {
	if !wins && !loses {
		wins, loses = kernel.IsNaN(l.Value), kernel.IsNaN(other.Value)
	}
	if wins == loses && other.Index < l.Index || loses && !wins {
		return other
	}
	return l
}
