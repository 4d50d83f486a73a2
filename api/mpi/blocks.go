package mpi

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/collective"
)

// Blocks is a buffer with a block of any length for each rank.
//
// A destination may leave Counts nil. The collective then sets Counts and Offsets
// for what arrives, and resizes Data, within its capacity if that is enough.
type Blocks[T any] struct {
	Data []T
	// Block i has Counts[i] elements, from Data[Offsets[i]]. If Offsets is nil, each
	// block follows the one before it. Blocks of a destination must not overlap.
	Counts, Offsets []int
}

// Block returns the block of a rank.
func (b *Blocks[T]) Block(rank int) []T {
	at := 0
	if b.Offsets != nil {
		at = b.Offsets[rank]
	} else {
		for _, n := range b.Counts[:rank] {
			at += n
		}
	}
	end := at + b.Counts[rank]
	return b.Data[at:end:end]
}

// pack sets the offsets of blocks that follow each other, and returns their total.
func pack(offsets, counts []int) (total int) {
	for i, n := range counts {
		offsets[i], total = total, total+n
	}
	return total
}

// lay makes b hold packed blocks with the given counts, which it keeps.
func (b *Blocks[T]) lay(counts []int) {
	b.Counts, b.Offsets = counts, make([]int, len(counts))
	total := pack(b.Offsets, counts)
	b.Data = slices.Grow(b.Data[:0], total)[:total]
}

// varied returns b as the algorithms see it, for the length of a collective.
func varied[T any](t *team, b *Blocks[T]) collective.Blocks {
	offsets := b.Offsets
	if offsets == nil {
		offsets = scratch[int](t, len(b.Counts))
		pack(offsets, b.Counts)
	}
	return collective.Varied(bytesOf(b.Data), sizeOf[T](), b.Counts, offsets)
}

// checkSource reports whether b has a block for each of a number of ranks, and
// otherwise refuses the call.
func (b *Blocks[T]) checkSource(d *call, ranks int) bool {
	switch {
	case d.bad != nil:
	case b == nil:
		d.refuse("the blocks are nil")
	case len(b.Counts) != ranks:
		d.refuse("%d counts for %d ranks", len(b.Counts), ranks)
	case b.Offsets != nil && len(b.Offsets) != ranks:
		d.refuse("%d offsets for %d ranks", len(b.Offsets), ranks)
	}
	for i, at := 0, 0; d.bad == nil && i < ranks; i++ {
		if b.Offsets != nil {
			at = b.Offsets[i]
		}
		n := b.Counts[i]
		if n < 0 || at < 0 || n > len(b.Data)-at {
			d.refuse("block %d, of %d elements from %d, is outside a buffer of %d", i, n, at, len(b.Data))
		}
		at += n
	}
	return d.bad == nil
}

// checkDestination refuses the call unless b can receive a block from each rank of
// c, the caller's being own. It may be in place, but b must not overlap src otherwise.
func (b *Blocks[T]) checkDestination(d *call, c *Comm, own, src []T) {
	if b != nil && b.Counts == nil {
		if shared, _ := overlap(b.Data[:cap(b.Data)], src); shared {
			d.bad = cmp.Or(d.bad, errOverlap)
		}
		return
	}
	if b.checkSource(d, c.Size()) {
		b.checkOwn(d, c.Rank(), own)
		b.checkDisjoint(d)
	}
}

// checkOwn refuses the call unless one, which the caller exchanges with itself, has
// the length of its block, and is that block or apart from all.
func (b *Blocks[T]) checkOwn(d *call, rank int, one []T) {
	own := b.Block(rank)
	if len(own) != len(one) {
		d.refuse("the caller's own block has %d elements on one side and %d on the other", len(own), len(one))
	} else if _, inPlace := overlap(own, one); !inPlace && b.touches(one) {
		d.bad = cmp.Or(d.bad, errOverlap)
	}
}

// touches reports whether some block overlaps buf.
func (b *Blocks[T]) touches(buf []T) bool {
	if shared, _ := overlap(b.Data, buf); !shared {
		return false
	}
	at := 0
	for i, n := range b.Counts {
		if b.Offsets != nil {
			at = b.Offsets[i]
		}
		if shared, _ := overlap(b.Data[at:at+n], buf); shared {
			return true
		}
		at += n
	}
	return false
}

func (b *Blocks[T]) checkDisjoint(d *call) {
	if b.Offsets == nil {
		return
	}
	var order []int
	if !slices.IsSorted(b.Offsets) {
		for i := range b.Offsets {
			order = append(order, i)
		}
		slices.SortFunc(order, func(i, j int) int { return cmp.Compare(b.Offsets[i], b.Offsets[j]) })
	}
	last, end := 0, 0
	for i := range b.Offsets {
		if order != nil {
			i = order[i]
		}
		if b.Counts[i] == 0 {
			continue
		}
		if b.Offsets[i] < end {
			d.refuse("blocks %d and %d of dst overlap", last, i)
		}
		last, end = i, b.Offsets[i]+b.Counts[i]
	}
}
