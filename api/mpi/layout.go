package mpi

import (
	"cmp"
	"fmt"
	"iter"
	"math"

	"github.com/gompi/gompi/internal/layout"
)

// A Layout is a view of a slice: some of its elements, in some order. On the wire
// they are a plain sequence, so the two sides of a transfer may differ in layout,
// or one may have none.
//
// A Layout never changes. One made from bad arguments is empty, and the call that
// uses it fails with [Layout.Err]. The zero Layout is empty too.
type Layout[T any] struct {
	buf   []T
	shape *layout.Shape
	err   error
}

// newLayout views buf through shape, unless err says what is wrong with that.
func newLayout[T any](buf []T, shape *layout.Shape, err error) Layout[T] {
	if err != nil {
		return Layout[T]{err: fmt.Errorf("%w: layout: %w", ErrArgument, err)}
	}
	switch span := shape.Span(); {
	case span.Offset+span.Len > len(buf):
		return newLayout(buf, nil, fmt.Errorf("offset %d is outside a slice of %d elements", span.Offset+span.Len-1, len(buf)))
	case shape.Len() > math.MaxInt/max(sizeOf[T](), 1):
		return newLayout(buf, nil, fmt.Errorf("%d elements are too many", shape.Len()))
	}
	if err := typeOf[T]().err; err != nil {
		return Layout[T]{err: err}
	}
	return Layout[T]{buf: buf, shape: shape}
}

// Contiguous returns the layout of all of buf.
func Contiguous[T any](buf []T) Layout[T] {
	shape, err := layout.New(layout.Run{Len: len(buf)})
	return newLayout(buf, shape, err)
}

// Strided returns the layout of count blocks of length elements. The first starts
// buf, and each starts stride elements after the one before.
func Strided[T any](buf []T, count, length, stride int) Layout[T] {
	shape, err := layout.New(layout.Run{Len: length})
	if err == nil {
		shape, err = shape.Repeat(count, stride)
	}
	return newLayout(buf, shape, err)
}

// Indexed returns the layout of the blocks buf[offsets[i]:][:lengths[i]], in that
// order. With nil lengths, each block is one element. It keeps neither list.
func Indexed[T any](buf []T, offsets, lengths []int) Layout[T] {
	if lengths != nil && len(lengths) != len(offsets) {
		return newLayout(buf, nil, fmt.Errorf("%d offsets and %d lengths", len(offsets), len(lengths)))
	}
	runs := make([]layout.Run, len(offsets))
	for i, offset := range offsets {
		if runs[i] = (layout.Run{Offset: offset, Len: 1}); lengths != nil {
			runs[i].Len = lengths[i]
		}
	}
	shape, err := layout.New(runs...)
	return newLayout(buf, shape, err)
}

// Subarray returns the layout of a box in the array that buf holds, whose last
// index varies fastest. In dimension d, the array has sizes[d] elements, of which
// the box takes counts[d] from starts[d].
func Subarray[T any](buf []T, sizes, starts, counts []int) Layout[T] {
	shape, err := layout.Box(sizes, starts, counts)
	return newLayout(buf, shape, err)
}

// Repeat returns count copies of l, each stride elements further into the slice.
// So Strided(m, rows, 1, cols).Repeat(cols, 1) is a matrix, column by column.
func (l Layout[T]) Repeat(count, stride int) Layout[T] {
	if l.err != nil {
		return l
	}
	shape, err := l.form().Repeat(count, stride)
	return newLayout(l.buf, shape, err)
}

// On returns the layout of the same offsets in another slice.
func (l Layout[T]) On(buf []T) Layout[T] {
	if l.err != nil {
		return l
	}
	return newLayout(buf, l.form(), nil)
}

func (l Layout[T]) form() *layout.Shape { return cmp.Or(l.shape, layout.Empty) }

// Err returns what was wrong with the arguments that made l, or nil.
func (l Layout[T]) Err() error { return l.err }

// Len returns the number of elements in l.
func (l Layout[T]) Len() int { return l.form().Len() }

// RunAt returns the offset in the slice of l's element i, and how many elements
// from there on are contiguous. It panics if i is out of range.
func (l Layout[T]) RunAt(i int) (offset, length int) {
	if i < 0 || i >= l.Len() {
		panic(fmt.Sprintf("gompi: element %d of a layout of %d", i, l.Len()))
	}
	r := l.shape.RunAt(i)
	return r.Offset, r.Len
}

// Runs yields the longest contiguous parts of l in order, each with its offset.
func (l Layout[T]) Runs() iter.Seq2[int, []T] {
	return func(yield func(int, []T) bool) {
		for r := range l.form().Runs() {
			if !yield(r.Offset, l.buf[r.Offset:][:r.Len:r.Len]) {
				return
			}
		}
	}
}

// Equivalent reports whether two layouts have the same offsets in the same order,
// however they were made, and whatever their slices.
func (l Layout[T]) Equivalent(other Layout[T]) bool { return l.form().Equal(other.form()) }
