package layout

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/quick"
)

// A View is the elements of Data that Shape lists. They lie within Data.
type View struct {
	Data  []byte
	Shape *Shape
}

// span returns the bytes that cover v, whose elements have the given size.
func (v View) span(size int) []byte {
	return v.Data[v.Shape.span.Offset*size : v.Shape.span.end()*size]
}

// Pack copies the elements of v to packed, which has their length.
func (v View) Pack(packed []byte, size int) { v.move(packed, size, true) }

// Unpack copies packed to the first elements of v, none of which repeats.
func (v View) Unpack(packed []byte, size int) {
	if len(packed) == v.Shape.n*size {
		v.move(packed, size, false)
		return
	}
	for r := range v.Shape.Runs() {
		if len(packed) == 0 {
			return
		}
		n := min(r.Len*size, len(packed))
		quick.CopyInPieces(v.Data[r.Offset*size:], packed[:n])
		packed = packed[n:]
	}
}

func (v View) move(packed []byte, size int, pack bool) {
	s := v.Shape
	if len(packed) == 0 {
		return
	}
	if len(s.runs) > 1 {
		moveRuns(v.Data, packed, s.runs, s.axes, size, pack)
		return
	}
	dst, src := View{packed, &Shape{runs: []Run{{0, s.n}}, n: s.n, span: Run{0, s.n}}}, v
	if !pack {
		dst, src = src, dst
	}
	Copy(dst, src, size)
}

// moveRuns moves each repetition of runs, and returns what is left of packed.
func moveRuns(data, packed []byte, runs []Run, axes []axis, size int, pack bool) []byte {
	if last := len(axes) - 1; last >= 0 {
		for i := range axes[last].count {
			packed = moveRuns(data[i*axes[last].stride*size:], packed, runs, axes[:last], size, pack)
		}
		return packed
	}
	for _, r := range runs {
		dst, src := data[r.Offset*size:r.end()*size], packed[:r.Len*size]
		if packed = packed[len(src):]; pack {
			dst, src = src, dst
		}
		if len(src) <= quick.Piece {
			quick.Copy(dst, src)
		} else {
			quick.CopyInPieces(dst, src)
		}
	}
	return packed
}

// A loop takes count steps, of so many bytes on either side.
type loop struct{ count, dst, src int }

// Copy copies src to dst, if that can be done in one pass, and reports whether it
// has. They are equally long and share no memory, and dst has no repeats.
func Copy(dst, src View, size int) bool {
	switch d, s := dst.Shape, src.Shape; {
	case d.n*size == 0:
	case len(s.runs) > 1 && d.Dense():
		moveRuns(src.Data, dst.span(size), s.runs, s.axes, size, true)
	case len(d.runs) > 1 && s.Dense():
		moveRuns(dst.Data, src.span(size), d.runs, d.axes, size, false)
	case len(d.runs) > 1 || len(s.runs) > 1:
		return false
	default:
		var room [8]loop
		loops, ok := pair(room[:0], d, s, size)
		if !ok {
			return false
		}
		unit, loops := order(loops, size)
		nest(dst.span(size), src.span(size), unit, loops)
	}
	return true
}

// pair appends the loops that walk two shapes of one run each in step. It fails
// if their axes cannot be cut to common counts.
func pair(loops []loop, dst, src *Shape, size int) ([]loop, bool) {
	d, s := axis{dst.runs[0].Len, 1}, axis{src.runs[0].Len, 1}
	moreD, moreS := dst.axes, src.axes
	for {
		if d.count == 1 && len(moreD) > 0 {
			d, moreD = moreD[0], moreD[1:]
		}
		if s.count == 1 && len(moreS) > 0 {
			s, moreS = moreS[0], moreS[1:]
		}
		n := min(d.count, s.count)
		if n == 1 || max(d.count, s.count)%n != 0 {
			return loops, n == 1
		}
		loops = append(loops, loop{n, d.stride * size, s.stride * size})
		d, s = axis{d.count / n, d.stride * n}, axis{s.count / n, s.stride * n}
	}
}

// order arranges loops for the caches, innermost first, as the order of copies
// does not show. It takes out those that make up a unit of adjacent bytes.
func order(loops []loop, size int) (unit int, _ []loop) {
	slices.SortFunc(loops, func(a, b loop) int { return cmp.Compare(a.dst, b.dst) })
	for unit = size; len(loops) > 0 && loops[0].dst == unit && loops[0].src == unit; loops = loops[1:] {
		unit *= loops[0].count
	}
	for i := 2; i < len(loops); i++ {
		if loops[i].src < loops[1].src {
			loops[1], loops[i] = loops[i], loops[1]
		}
	}
	return unit, loops
}

func nest(dst, src []byte, unit int, loops []loop) {
	switch last := len(loops) - 1; last {
	case -1:
		quick.CopyInPieces(dst, src[:unit])
	case 0:
		block(dst, src, unit, loops[0], loop{count: 1})
	case 1:
		plane(dst, src, unit, loops[0], loops[1])
	default:
		for i, l := 0, loops[last]; i < l.count; i++ {
			nest(dst[i*l.dst:], src[i*l.src:], unit, loops[:last])
		}
	}
}

// A tile of this many steps of each loop stays in the second cache.
const tileSide = 128

// plane runs two loops, in tiles if the sides disagree on which is the denser.
func plane(dst, src []byte, unit int, inner, outer loop) {
	if inner.src <= outer.src {
		block(dst, src, unit, inner, outer)
		return
	}
	for j := 0; j < outer.count; j += tileSide {
		for i := 0; i < inner.count; i += tileSide {
			tile(dst[i*inner.dst+j*outer.dst:], src[i*inner.src+j*outer.src:], unit,
				inner.first(min(inner.count-i, tileSide)), outer.first(min(outer.count-j, tileSide)))
		}
	}
}

func (l loop) first(n int) loop { return loop{n, l.dst, l.src} }

// tile is block for few steps. It hands most of a transposition to vector code.
func tile(dst, src []byte, unit int, inner, outer loop) {
	i, j := inner.count&^3, outer.count&^3
	if !hasVectors || unit != 8 || inner.dst != 8 || outer.src != 8 || i == 0 || j == 0 {
		block(dst, src, unit, inner, outer)
		return
	}
	checkBounds(dst, src, unit, inner, outer)
	transpose(&dst[0], &src[0], outer.dst, inner.src, i, j)
	if i < inner.count {
		block(dst[i*inner.dst:], src[i*inner.src:], unit, outer.first(j), inner.first(inner.count-i))
	}
	if j < outer.count {
		block(dst[j*outer.dst:], src[j*outer.src:], unit, inner, outer.first(outer.count-j))
	}
}

// checkBounds panics unless the last unit of two loops lies within the buffers.
func checkBounds(dst, src []byte, unit int, inner, outer loop) {
	_ = dst[(inner.count-1)*inner.dst+(outer.count-1)*outer.dst+unit-1]
	_ = src[(inner.count-1)*inner.src+(outer.count-1)*outer.src+unit-1]
}

// block runs two loops.
func block(dst, src []byte, unit int, inner, outer loop) {
	checkBounds(dst, src, unit, inner, outer)
	switch unit {
	case 1:
		blockOf[[1]byte](dst, src, inner, outer)
	case 2:
		blockOf[[2]byte](dst, src, inner, outer)
	case 4:
		blockOf[[4]byte](dst, src, inner, outer)
	case 8:
		blockOf[[8]byte](dst, src, inner, outer)
	case 16:
		blockOf[[16]byte](dst, src, inner, outer)
	default:
		for j := range outer.count {
			for i := range inner.count {
				quick.CopyInPieces(dst[i*inner.dst+j*outer.dst:], src[i*inner.src+j*outer.src:][:unit])
			}
		}
	}
}
