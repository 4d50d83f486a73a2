package layout

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func must(s *Shape, err error) *Shape {
	if err != nil {
		panic(err)
	}
	return s
}

// random returns a shape of n elements, and their offsets worked out plainly.
func random(r *rand.Rand, n int) (*Shape, []int) {
	var counts []int
	for range r.IntN(4) {
		if f := 1 + r.IntN(n); n%f == 0 {
			counts, n = append(counts, f), n/f
		} else if f = 2 + r.IntN(5); n%f == 0 {
			counts, n = append(counts, n/f), f
		}
	}
	var runs []Run
	var offsets []int
	for whole := r.IntN(3) > 0; n > 0; {
		run := Run{r.IntN(3) * (len(offsets) + r.IntN(20)), n}
		if !whole {
			run.Len = r.IntN(n + 1)
		}
		for i := range run.Len {
			offsets = append(offsets, run.Offset+i)
		}
		runs, n = append(runs, run), n-run.Len
	}
	s := must(New(runs...))
	for _, count := range counts {
		stride := [...]int{s.span.Len, s.span.Len + r.IntN(3), r.IntN(4), 3 * s.n}[r.IntN(4)]
		s = must(s.Repeat(count, stride))
		for _, offset := range slices.Repeat(offsets, count-1) {
			offsets = append(offsets, offset+len(offsets)/(s.n/count)*stride)
		}
	}
	return s, offsets
}

func noise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func TestQueries(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		s, offsets := random(r, 1+r.IntN(48))
		var listed []int
		for run := range s.Runs() {
			require.True(t, len(listed) == 0 || listed[len(listed)-1]+1 != run.Offset, "a run could be longer")
			for i := range run.Len {
				require.Equal(t, Run{run.Offset + i, run.Len - i}, s.RunAt(len(listed)))
				listed = append(listed, run.Offset+i)
			}
		}
		require.Equal(t, offsets, listed)
		require.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(offsets)))) < s.Len(), s.Repeats())
		require.True(t, s.Equal(must(New(slices.Collect(s.Runs())...))))
		other, others := random(r, s.Len())
		require.Equal(t, slices.Equal(offsets, others), s.Equal(other))
	}
}

func checkCopy(t *testing.T, r *rand.Rand, d, s *Shape, to, from []int, size int) {
	dst, src := View{noise(r, d.span.end()*size), d}, View{noise(r, s.span.end()*size), s}
	before, packed := slices.Clone(dst.Data), make([]byte, len(from)*size)
	expect := func(n int) {
		want := slices.Clone(before)
		for i := range n {
			copy(want[to[i]*size:][:size], src.Data[from[i]*size:])
		}
		require.True(t, bytes.Equal(want, dst.Data), "%d elements of %d bytes, to %v from %v", n, size, d, s)
		copy(dst.Data, before)
	}
	if Copy(dst, src, size) {
		expect(len(from))
	}
	src.Pack(packed, size)
	for _, n := range []int{len(from), r.IntN(len(from))} {
		dst.Unpack(packed[:n*size], size)
		expect(n)
	}
}

func TestCopies(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		n := (1 + r.IntN(12)) * (1 + r.IntN(12))
		s, from := random(r, n)
		if d, to := random(r, n); !d.Repeats() {
			checkCopy(t, r, d, s, to, from, [...]int{1, 2, 4, 8, 8, 12}[r.IntN(6)])
		}
	}
}

func columns(rows, cols int) *Shape {
	return must(must(must(New(Run{0, 1})).Repeat(rows, cols)).Repeat(cols, 1))
}

func TestTranspositions(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 100 {
		rows, cols := 1+r.IntN(150), 1+r.IntN(150)
		var plain, turned []int
		for i := range rows * cols {
			plain, turned = append(plain, i), append(turned, i%rows*cols+i/rows)
		}
		dense, size := must(New(Run{0, rows * cols})), 4<<r.IntN(2)
		checkCopy(t, r, dense, columns(rows, cols), plain, turned, size)
		checkCopy(t, r, columns(rows, cols), dense, turned, plain, size)
		checkCopy(t, r, columns(rows, cols), columns(rows, cols), turned, turned, size)
	}
}

func TestOverflowIsRefused(t *testing.T) {
	for _, runs := range [][]Run{{{math.MaxInt, 1}}, {{1, math.MaxInt}}, {{0, limit}, {0, limit}}} {
		_, err := New(runs...)
		require.ErrorIs(t, err, errTooLarge)
	}
	for _, a := range []axis{{1 << 62, 0}, {5, 1 << 62}, {1 << 32, 1 << 32}} {
		_, err := must(New(Run{0, 4})).Repeat(a.count, a.stride)
		require.ErrorIs(t, err, errTooLarge)
	}
}

func BenchmarkPackColumns(b *testing.B) {
	for _, m := range [][2]int{{20, 100}, {37, 53}, {200, 10000}, {1024, 1024}, {3000, 700}, {100000, 3}} {
		b.Run(fmt.Sprint(m), func(b *testing.B) {
			v := View{bytes.Repeat([]byte{1}, m[0]*m[1]*8), columns(m[0], m[1])}
			packed := slices.Clone(v.Data)
			b.SetBytes(int64(len(packed)))
			for b.Loop() {
				v.Pack(packed, 8)
			}
		})
	}
}
