package mpi

import (
	"cmp"
	"fmt"
	"math/bits"
	"sync"

	"github.com/gompi/gompi/internal/layout"
	"github.com/gompi/gompi/progress"
)

// stagingPools recycles the buffers in which layouts lie packed, by the power of two
// that is their capacity.
var stagingPools [bits.UintSize]sync.Pool

func stage(n int) *[]byte {
	class := bits.Len(uint(max(n, 1) - 1))
	buf, _ := stagingPools[class].Get().(*[]byte)
	if buf == nil {
		buf = new(make([]byte, 1<<class))
	}
	*buf = (*buf)[:n]
	return buf
}

func unstage(buf *[]byte) { stagingPools[bits.Len(uint(cap(*buf)-1))].Put(buf) }

func (l *Layout[T]) view() layout.View { return layout.View{Data: bytesOf(l.buf), Shape: l.form()} }

// span returns the part of the slice that covers l.
func (l *Layout[T]) span() []T { return l.buf[l.form().Span().Offset:][:l.form().Span().Len] }

var errRepeats = fmt.Errorf("%w: the layout of a destination has an element twice", ErrArgument)

// unwritable returns why l is no destination, or nil.
func (l *Layout[T]) unwritable() error {
	if l.form().Repeats() {
		return errRepeats
	}
	return l.err
}

// Copy copies the elements of src to those of dst, which has as many. They may
// overlap: it is as if all of src were read first.
func Copy[T any](dst, src Layout[T]) error {
	err := cmp.Or(dst.unwritable(), src.err)
	if err == nil && dst.Len() != src.Len() {
		err = fmt.Errorf("%w: dst has %d elements and src %d", ErrArgument, dst.Len(), src.Len())
	}
	if err != nil {
		return fmt.Errorf("gompi: Copy: %w", err)
	}
	to, from, size := dst.view(), src.view(), sizeOf[T]()
	if shared, _ := overlap(dst.span(), src.span()); shared || !layout.Copy(to, from, size) {
		packed := stage(src.Len() * size)
		from.Pack(*packed, size)
		to.Unpack(*packed, size)
		unstage(packed)
	}
	return nil
}

// IsendLayout is [Isend] for the elements of a layout.
func IsendLayout[T any](c *Comm, src Layout[T], dest, tag int) Request {
	t, err := carriesLayout[T](c, "IsendLayout", src.err)
	switch {
	case err != nil:
		return c.failed("Send", err)
	case src.form().Dense() || dest == ProcNull:
		return Isend(c, src.span(), dest, tag)
	}
	call, bytes := c.shared.meter.Begin("Isend"), src.Len()*sizeOf[T]()
	packed := stage(bytes)
	src.view().Pack(*packed, sizeOf[T]())
	r := c.then(Request(c.direct.Isend(*packed, t, dest, tag, progress.Standard)), "Send", func(_ int, err error) error {
		unstage(packed)
		return err
	})
	return charged(call, r, sent(bytes, dest, tag, nil))
}

// IrecvLayout is [Irecv] into the elements of a layout. A short message fills the
// first ones.
func IrecvLayout[T any](c *Comm, dst Layout[T], source, tag int) Request {
	t, err := carriesLayout[T](c, "IrecvLayout", dst.unwritable())
	switch {
	case err != nil:
		return c.failed("Recv", err)
	case dst.form().Dense() || source == ProcNull:
		return Irecv(c, dst.span(), source, tag)
	}
	to, size := dst.view(), sizeOf[T]()
	call, packed := c.shared.meter.Begin("Irecv"), stage(dst.Len()*size)
	r := c.then(Request(c.direct.Irecv(*packed, t, source, tag)), "Recv", func(count int, err error) error {
		to.Unpack((*packed)[:count*size], size)
		unstage(packed)
		return err
	})
	return receiving(call, r, t)
}

func carriesLayout[T any](c *Comm, op string, bad error) (*progress.Type, error) {
	if bad != nil {
		return nil, c.fault(op, bad)
	}
	return carries[T](c, op)
}

var kindAlltoallLayouts = kindOf("AlltoallLayouts")

// AlltoallLayouts sends src[i] to rank i, and fills dst[i] from rank i, which must
// send as many elements. Layouts may overlap: it is as if all of src were read
// first, and then dst written in rank order.
func AlltoallLayouts[T any](c *Comm, dst, src []Layout[T]) error {
	var d call
	describe[T](&d, c, kindAlltoallLayouts, 0, 0)
	if len(dst) != c.Size() || len(src) != c.Size() {
		d.refuse("dst has %d layouts and src %d, for %d ranks", len(dst), len(src), c.Size())
	}
	for i := 0; d.bad == nil && i < len(dst); i++ {
		d.uncounted += src[i].Len()
		if d.bad = cmp.Or(dst[i].unwritable(), src[i].err); i == c.Rank() && dst[i].Len() != src[i].Len() {
			d.refuse("the caller's own layout has %d elements in dst and %d in src", dst[i].Len(), src[i].Len())
		}
	}
	return collect(c, &d, func(t *team) error {
		in, out, size := packedBlocks(t, dst), packedBlocks(t, src), sizeOf[T]()
		for i := range src {
			src[i].view().Pack(bytesOf(out.Block(i)), size)
		}
		if err := t.Alltoallv(new(varied(t, &in)), new(varied(t, &out))); err != nil {
			return err
		}
		for i := range dst {
			dst[i].view().Unpack(bytesOf(in.Block(i)), size)
		}
		return nil
	})
}

// packedBlocks returns scratch memory with a block for each layout.
func packedBlocks[T any](t *team, layouts []Layout[T]) Blocks[T] {
	counts, offsets := scratch[int](t, len(layouts)), scratch[int](t, len(layouts))
	for i, l := range layouts {
		counts[i] = l.Len()
	}
	return Blocks[T]{scratch[T](t, pack(offsets, counts)), counts, offsets}
}
