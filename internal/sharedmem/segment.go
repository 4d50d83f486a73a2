package sharedmem

import (
	"cmp"
	"os"
	"slices"
)

const (
	// largeBlock is the size from which a block's pages go back to the system.
	largeBlock = 1 << 20
	// clearPiece bounds how long zeroing can hold up the garbage collector.
	clearPiece = 256 << 10
)

// A Segment is one mapping of a [Heap]. Its address and size never change.
type Segment struct {
	// Offset is its place in the heap's file, for a peer to pass to [Map].
	Offset int64
	Bytes  []byte
}

// A segment is a Segment with its books, which the heap's lock guards. They
// are kept outside the mapping, where no stale slice or peer can damage them.
type segment struct {
	Segment
	free   []span      // In order, none empty, no two adjacent.
	live   map[int]int // The end of each block, by its start.
	pinned bool
	// alias is a second mapping, or nil.
	alias []byte
	// private holds the start of each page that is no longer the file's.
	private map[int]bool
}

// A span is the range [start, end) of a segment.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

// pages returns the whole pages inside s, an empty span if there are none.
func (s span) pages() span {
	page := os.Getpagesize()
	start := min(roundUp(s.start, page), s.end)
	return span{start, max(start, s.end&^(page-1))}
}

// roundUp rounds n up to a multiple of unit, a power of two.
func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

// take allocates the first block that fits.
func (s *segment) take(size, align int) (span, bool) {
	for i, gap := range s.free {
		start := roundUp(gap.start, align)
		block := span{start, start + size}
		if block.end > gap.end {
			continue
		}
		rest := []span{{gap.start, block.start}, {block.end, gap.end}}
		rest = slices.DeleteFunc(rest, func(r span) bool { return r.len() == 0 })
		s.free = slices.Replace(s.free, i, i+1, rest...)
		s.live[block.start] = block.end
		return block, true
	}
	return span{}, false
}

// give frees a block, and returns the gap that it has become part of.
func (s *segment) give(block span) span {
	delete(s.live, block.start)
	from, _ := slices.BinarySearchFunc(s.free, block.start, func(gap span, start int) int {
		return cmp.Compare(gap.start, start)
	})
	gap, to := block, from
	if from > 0 && s.free[from-1].end == block.start {
		from--
		gap.start = s.free[from].start
	}
	if to < len(s.free) && s.free[to].start == block.end {
		gap.end = s.free[to].end
		to++
	}
	s.free = slices.Replace(s.free, from, to, gap)
	return gap
}

// unshare notes the pages r as private, and returns the runs of those that were not.
// Mapping one again would lose its contents.
func (s *segment) unshare(r span) (runs []span) {
	if s.private == nil {
		s.private = map[int]bool{}
	}
	for at, page := r.start, os.Getpagesize(); at < r.end; at += page {
		switch last := len(runs) - 1; {
		case s.private[at]:
		case last >= 0 && runs[last].end == at:
			runs[last].end += page
		default:
			runs = append(runs, span{at, at + page})
		}
		s.private[at] = true
	}
	return runs
}

// release gives the whole pages inside r back to the system, which zeroes
// them. It reports false if they have to stay.
func (s *segment) release(r span) bool {
	r = r.pages()
	return !s.pinned && r.len() > 0 && discard(s.Bytes[r.start:r.end]) == nil
}

// zero clears a new block. Even pages that were released need it, because a
// stale slice may have written to them since.
func (s *segment) zero(block span) {
	if block.len() >= largeBlock {
		// The mark survives under QEMU's user mode, which only claims to discard pages.
		if s.Bytes[block.start] = 1; s.release(block) && s.Bytes[block.start] == 0 {
			block.start = block.pages().end // A large block starts on a page.
		}
	}
	for piece := range slices.Chunk(s.Bytes[block.start:block.end], clearPiece) {
		clearBytes(piece)
	}
}

// clearBytes is a call of its own, to give the scheduler a preemption point.
//
//go:noinline
func clearBytes(b []byte) { clear(b) }
