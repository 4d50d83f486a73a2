package meter

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/gompi/gompi/profile"
)

// Past these bounds, figures are kept under [profile.Others].
const (
	mostBooks = 1 << 14
	// mostCells bounds the sums of spans, whose names are the program's.
	mostCells = 1 << 14
	// longestName bounds that of a communicator. Labels and spans' names are cut to it.
	longestName = 1 << 10
)

// A Name is that of an operation. Kind is empty unless it is a span.
type Name struct{ Kind, Name string }

// A Seat is one member of a communicator.
type Seat struct {
	Comm, Label string
	Member      int
}

// A book has a seat's sums.
type book struct {
	Seat
	// number is its index among the recorder's.
	number int32
	size   int
	cells  map[cellKey]*cell
}

type cellKey struct {
	name int32
	// class is zero for no bytes, and otherwise one more than a logarithm.
	class int32
}

func classOf(bytes int) int32 {
	if bytes == 0 {
		return 0
	}
	return int32(bits.Len(uint(bytes-1))) + 1
}

type cell struct {
	calls, bytes  int64
	time, waiting time.Duration
}

func (c *cell) add(more cell) {
	c.calls, c.bytes, c.time, c.waiting = c.calls+more.calls, c.bytes+more.bytes, c.time+more.time, c.waiting+more.waiting
}

func newBook(seat Seat, size int) *book {
	return &book{Seat: seat, size: size, cells: map[cellKey]*cell{}}
}

func (b *book) cell(k cellKey) *cell {
	c := b.cells[k]
	if c == nil {
		c = new(cell)
		b.cells[k] = c
	}
	return c
}

func (b *book) describe(names []Name) profile.Communicator {
	ops := make([]profile.Operation, 0, len(b.cells))
	for k, c := range b.cells {
		n := names[k.name]
		ops = append(ops, profile.Operation{
			Kind: n.Kind, Name: n.Name, Class: 1 << k.class >> 1, Calls: c.calls, Bytes: c.bytes, Time: c.time, Waiting: c.waiting,
		})
	}
	slices.SortFunc(ops, func(a, b profile.Operation) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Class, b.Class))
	})
	return profile.Communicator{Name: b.Comm, Label: b.Label, Size: b.size, Operations: ops}
}

// A Scope records the calls of one member of a communicator.
type Scope struct {
	r    *Recorder
	seat Seat
	size int
	// book is nil until the first call has ended. The recorder's lock guards it and seat.
	book *book
}

// Scope returns that of a member of the communicator with the given name and size.
func (r *Recorder) Scope(comm string, size, member int) *Scope {
	return &Scope{r: r, seat: Seat{Comm: comm, Member: member}, size: size}
}

// SetLabel gives the communicator a second name.
func (s *Scope) SetLabel(label string) {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	if s.seat.Label = cut(label); s.book != nil && s.book != s.r.others {
		s.book.Label = s.seat.Label
	}
}

func cut(text string) string { return text[:min(len(text), longestName)] }

// The remaining methods need the recorder's lock.

func (s *Scope) open() *book {
	switch r := s.r; {
	case s.book != nil:
	case len(r.books) < mostBooks && len(s.seat.Comm) <= longestName:
		s.book = r.addBook(s.seat, s.size)
	default:
		if r.others == nil {
			r.others = r.addBook(Seat{Comm: profile.Others}, 0)
		}
		s.book = r.others
	}
	return s.book
}

func (r *Recorder) addBook(seat Seat, size int) *book {
	b := newBook(seat, size)
	b.number, r.books = int32(len(r.books)), append(r.books, b)
	return b
}

func (r *Recorder) number(n Name) int32 {
	number, known := r.names[n]
	if !known {
		number = int32(len(r.nameList))
		r.names[n], r.nameList = number, append(r.nameList, n)
	}
	return number
}

// spanNumber is number for a span in b.
func (r *Recorder) spanNumber(b *book, n Name) int32 {
	n = Name{cut(cmp.Or(n.Kind, "span")), cut(n.Name)}
	if number, known := r.names[n]; known && b.cells[cellKey{name: number}] != nil {
		return number
	}
	if r.cells == mostCells {
		return r.number(Name{"span", profile.Others})
	}
	r.cells++
	return r.number(n)
}
