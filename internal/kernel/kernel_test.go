package kernel

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/quick"
)

// awkward returns random bits, many of which are the values where loops differ.
func awkward[T number](r *rand.Rand, n int) []T {
	s := make([]T, n)
	raw := as[byte](s)
	for i := range raw {
		raw[i] = [...]byte{0, 0x7f, 0x80, 0xff, byte(r.Uint32()), byte(r.Uint32())}[r.IntN(6)]
	}
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), 1, -1}
	for range n / 2 {
		switch v := special[r.IntN(len(special))]; {
		case sizeOf[T]() >= 8 && r.IntN(2) == 0:
			as[float64](s)[r.IntN(n)] = v
		case sizeOf[T]() >= 4:
			as[float32](s)[r.IntN(n)] = float32(v)
		}
	}
	return s
}

// check compares an operator's plain loop with Go's own arithmetic, and its vector
// loop with the plain one, bit for bit and in place too.
func check[T number](t *testing.T, name string, op func(dst, a, b []T), f func(x, y T) T) {
	t.Run(fmt.Sprintf("%s/%T", name, T(0)), func(t *testing.T) {
		defer func(had bool) { hasVectors = had }(hasVectors)
		had, r := hasVectors, rand.New(rand.NewPCG(1, 2))
		for n := range 135 {
			if n > 130 {
				n = []int{256, 300, 777, quick.Piece/sizeOf[T]() + 77}[n-131]
			}
			// One element on either side must stay as it is.
			a, b, want := awkward[T](r, n+2), awkward[T](r, n+2), make([]T, n)
			hasVectors = false
			op(want, a[1:n+1], b[1:n+1])
			for i, got := range want {
				if v := f(a[i+1], b[i+1]); v != got && (!IsNaN(v) || !IsNaN(got)) {
					t.Fatalf("%v, %v: got %v, want %v", a[i+1], b[i+1], got, v)
				}
			}
			hasVectors = had
			for form := range 3 {
				all := [][]T{slices.Clone(a), slices.Clone(b), slices.Clone(a)}
				dst := all[form]
				whole := slices.Concat(dst[:1], want, dst[n+1:])
				op(dst[1:n+1], all[0][1:n+1], all[1][1:n+1])
				require.True(t, bytes.Equal(as[byte](whole), as[byte](dst)), "%d elements, form %d", n, form)
			}
		}
	})
}

func checkNumber[T number](t *testing.T) {
	check(t, "Sum", Sum, func(x, y T) T { return x + y })
	check(t, "Prod", Prod, func(x, y T) T { return x * y })
}

func checkOrdered[T ordered](t *testing.T) {
	checkNumber[T](t)
	check(t, "Min", Min, func(x, y T) T { return min(x, y) })
	check(t, "Max", Max, func(x, y T) T { return max(x, y) })
}

func checkInteger[T integer](t *testing.T) {
	checkOrdered[T](t)
	check(t, "And", And, func(x, y T) T { return x & y })
	check(t, "Or", Or, func(x, y T) T { return x | y })
	check(t, "Xor", Xor, func(x, y T) T { return x ^ y })
}

func TestSameBits(t *testing.T) {
	type (
		metres float64
		count  uint32
		phasor complex64
	)
	for _, f := range []func(*testing.T){
		checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64],
		checkInteger[uint8], checkInteger[uint16], checkInteger[count], checkInteger[uintptr],
		checkOrdered[float32], checkOrdered[metres], checkNumber[phasor], checkNumber[complex128],
	} {
		f(t)
	}
}

func TestLeftNaNAndSignedZeros(t *testing.T) {
	const left, right, minusZero = 0x7ff8000000000001, 0xfff8000000000002, 1 << 63
	for _, n := range []int{1, 9} {
		apply := func(op func(dst, a, b []float64), x, y uint64) uint64 {
			dst := make([]float64, n)
			op(dst, as[float64](slices.Repeat([]uint64{x}, n)), as[float64](slices.Repeat([]uint64{y}, n)))
			return math.Float64bits(dst[n-1])
		}
		for _, op := range []func(dst, a, b []float64){Sum[float64], Prod[float64], Min[float64], Max[float64]} {
			require.Equal(t, uint64(left), apply(op, left, right))
			require.Equal(t, uint64(right), apply(op, 0, right))
		}
		require.Equal(t, uint64(minusZero), apply(Min, 0, minusZero)&apply(Min, minusZero, 0))
		require.Zero(t, apply(Max, 0, minusZero)|apply(Max, minusZero, 0))
	}
}

func BenchmarkSum(b *testing.B) {
	for _, n := range []int{1, 3, 4, 10, 100, 1000, 30_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dst, src := make([]float64, n), slices.Repeat([]float64{1}, n)
			for b.Loop() {
				Sum(dst, src, dst)
			}
		})
	}
}
