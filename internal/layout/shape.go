// Package layout describes sequences of a buffer's elements, and copies between
// them. It knows no element types, only their size.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
)

// A Run is Len adjacent elements from Offset.
type Run struct{ Offset, Len int }

func (r Run) end() int { return r.Offset + r.Len }

// An axis repeats what is inside it count times, stride elements apart.
type axis struct{ count, stride int }

// A Shape is a list of runs, repeated along axes. It never changes.
//
// Invariants:
//   - No run is empty, and none starts where the one before it ends.
//   - Every count is at least two, and no stride is negative.
//   - No axis merely continues what is inside it.
type Shape struct {
	runs []Run
	// ends holds, for each run, the number of elements in it and those before.
	ends []int
	// axes lists the innermost first.
	axes []axis
	n    int
	// span covers all elements.
	span Run

	checked sync.Once
	repeats bool
}

// Empty has no elements.
var Empty = new(Shape)

// limit keeps the size in bytes of any shape far from overflow.
const limit = math.MaxInt >> 16

var errTooLarge = errors.New("the layout is too large")

// New returns the shape of the runs, in their order.
func New(runs ...Run) (*Shape, error) {
	s := new(Shape)
	first, end := math.MaxInt, 0
	for _, r := range runs {
		switch last := len(s.runs) - 1; {
		case r.Offset < 0 || r.Len < 0:
			return nil, fmt.Errorf("a run of %d elements from offset %d", r.Len, r.Offset)
		case r.Offset > limit || r.Len > limit-s.n:
			return nil, errTooLarge
		case r.Len == 0:
			continue
		case last >= 0 && s.runs[last].end() == r.Offset:
			s.runs[last].Len += r.Len
			s.ends[last] += r.Len
		default:
			s.runs, s.ends = append(s.runs, r), append(s.ends, s.n+r.Len)
		}
		s.n += r.Len
		first, end = min(first, r.Offset), max(end, r.end())
		s.span = Run{first, end - first}
	}
	return s, nil
}

// Repeat returns count copies of s, each stride elements after the one before.
func (s *Shape) Repeat(count, stride int) (*Shape, error) {
	switch {
	case count < 0 || stride < 0:
		return nil, fmt.Errorf("a count of %d with a stride of %d", count, stride)
	case count == 0 || s.n == 0:
		return Empty, nil
	case count == 1:
		return s, nil
	case count > limit/s.n || stride > (limit-s.span.Len)/(count-1):
		return nil, errTooLarge
	case s.Dense() && stride == s.n:
		return New(Run{s.span.Offset, count * s.n})
	}
	r := &Shape{runs: s.runs, ends: s.ends, n: count * s.n, span: Run{s.span.Offset, s.span.Len + (count-1)*stride}}
	inner, outer := s.axes, axis{count, stride}
	if last := len(inner) - 1; last >= 0 && inner[last].count*inner[last].stride == stride {
		inner, outer = inner[:last], axis{count * inner[last].count, inner[last].stride}
	}
	r.axes = append(slices.Clip(inner), outer)
	return r, nil
}

// Box returns the shape of counts elements from starts, in an array of the given
// sizes whose last index varies fastest.
func Box(sizes, starts, counts []int) (*Shape, error) {
	if len(sizes) == 0 || len(starts) != len(sizes) || len(counts) != len(sizes) {
		return nil, fmt.Errorf("%d sizes, %d starts and %d counts", len(sizes), len(starts), len(counts))
	}
	corner, total := 0, 1
	for d, size := range sizes {
		if min(size, starts[d], counts[d]) < 0 || counts[d] > size-starts[d] {
			return nil, fmt.Errorf("%d elements from %d, in dimension %d of size %d", counts[d], starts[d], d, size)
		}
		if size > limit/max(total, 1) {
			return nil, errTooLarge
		}
		corner, total = corner*size+starts[d], total*size
	}
	if slices.Contains(counts, 0) {
		return Empty, nil
	}
	s, err := New(Run{corner, 1})
	for d, stride := len(sizes)-1, 1; d >= 0 && err == nil; d-- {
		s, err = s.Repeat(counts[d], stride)
		stride *= sizes[d]
	}
	return s, err
}

// Len returns the number of elements.
func (s *Shape) Len() int { return s.n }

// Span returns the shortest run that covers all elements.
func (s *Shape) Span() Run { return s.span }

// Dense reports whether s is at most one run.
func (s *Shape) Dense() bool { return len(s.runs) <= 1 && len(s.axes) == 0 }

// piece returns element i and the rest of the listed run that it is in.
func (s *Shape) piece(i int) Run {
	each := s.ends[len(s.ends)-1]
	copies, i := i/each, i%each
	at, _ := slices.BinarySearch(s.ends, i+1)
	left := s.ends[at] - i
	offset := s.runs[at].end() - left
	for _, a := range s.axes {
		offset += copies % a.count * a.stride
		copies /= a.count
	}
	return Run{offset, left}
}

// RunAt returns the longest run that starts with element i, which exists.
func (s *Shape) RunAt(i int) Run {
	r := s.piece(i)
	for i+r.Len < s.n {
		next := s.piece(i + r.Len)
		if next.Offset != r.end() {
			break
		}
		r.Len += next.Len
	}
	return r
}

// Runs yields the longest runs, in order.
func (s *Shape) Runs() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for i := 0; i < s.n; {
			r := s.RunAt(i)
			if i += r.Len; !yield(r) {
				return
			}
		}
	}
}

// Equal reports whether both list the same offsets in the same order.
func (s *Shape) Equal(other *Shape) bool {
	if s.n != other.n || s.span != other.span {
		return false
	}
	if slices.Equal(s.runs, other.runs) && slices.Equal(s.axes, other.axes) {
		return true
	}
	i := 0
	for r := range s.Runs() {
		if r != other.RunAt(i) {
			return false
		}
		i += r.Len
	}
	return true
}

// Repeats reports whether s lists some element twice.
func (s *Shape) Repeats() bool {
	s.checked.Do(func() {
		s.repeats = s.n > s.span.Len || !s.nested() && collide(slices.Collect(s.Runs()))
	})
	return s.repeats
}

// nested reports whether, from the shortest stride up, each axis steps over all
// that lies inside it. That rules out repeats without a look at every run.
func (s *Shape) nested() bool {
	if len(s.runs) != 1 {
		return false
	}
	inside := s.runs[0].Len
	for _, a := range slices.SortedFunc(slices.Values(s.axes), func(a, b axis) int { return cmp.Compare(a.stride, b.stride) }) {
		if a.stride < inside {
			return false
		}
		inside += (a.count - 1) * a.stride
	}
	return true
}

// collide sorts runs, none of which is empty, and reports whether any overlap.
func collide(runs []Run) bool {
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 1; i < len(runs); i++ {
		if runs[i].Offset < runs[i-1].end() {
			return true
		}
	}
	return false
}
