package collective

import (
	"sync"

	"github.com/gompi/gompi/internal/quick"
)

// scratch is a stack of temporary buffers.
type scratch struct {
	// stack may be replaced by a larger one while parts of it are in use.
	stack *[]byte
	used  int
}

const (
	cacheLine = 64
	// keptScratch is the largest stack that stays with an idle round.
	keptScratch = 16 << 10
)

// spareStacks holds the larger ones.
var spareStacks sync.Pool

// Scratch returns n bytes, aligned for any type, that last until the round ends or
// an earlier mark is restored.
func (s *scratch) Scratch(n int) []byte {
	at := s.used
	s.used += (n + cacheLine - 1) &^ (cacheLine - 1)
	if s.stack == nil || s.used > len(*s.stack) {
		s.grow()
	}
	return (*s.stack)[at : at+n : at+n]
}

func (s *scratch) grow() {
	if s.used > keptScratch {
		if s.stack, _ = spareStacks.Get().(*[]byte); s.stack != nil && s.used <= len(*s.stack) {
			return
		}
	}
	s.stack = new(make([]byte, s.used+s.used/2&^(cacheLine-1)))
}

// restore frees what was taken since used was mark.
func (s *scratch) restore(mark int) { s.used = mark }

// End ends the round's collective.
func (s *scratch) End() {
	if s.stack != nil && len(*s.stack) > keptScratch*3/2 {
		spareStacks.Put(s.stack)
		s.stack = nil
	}
}

// Copy copies src into dst, unless they are the same, and lets the goroutine be
// preempted meanwhile.
func Copy(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		quick.CopyInPieces(dst, src)
	}
}

// clip returns the n bytes of buf from at, or those of them that it has.
func clip(buf []byte, at, n int) []byte { return buf[min(at, len(buf)):min(at+n, len(buf))] }

// whole rounds n bytes down to whole elements, but to no less than one.
func (r *Round) whole(n int) int { return max(n-n%r.unit, r.unit) }

// transpose copies a matrix of blocks, turning its rows into columns.
func transpose(dst, src []byte, rows, columns int) {
	n := len(src) / (rows * columns)
	for i := range rows {
		for j := range columns {
			quick.Copy(dst[(j*rows+i)*n:], src[(i*columns+j)*n:][:n])
		}
	}
}

// Blocks is a buffer with a block for each rank.
type Blocks struct {
	buf []byte
	// Unless there are counts, blocks of size bytes start at every step, as far as
	// buf goes. If there are, step is their unit.
	step, size      int
	counts, offsets []int
}

// Varied returns the blocks with the given counts and offsets, in elements of unit
// bytes.
func Varied(buf []byte, unit int, counts, offsets []int) Blocks {
	return Blocks{buf: buf, step: unit, counts: counts, offsets: offsets}
}

// equal cuts buf into blocks of n bytes.
func equal(buf []byte, n int) Blocks { return Blocks{buf: buf, step: n, size: n} }

// share cuts buf into whole elements for each rank. The last blocks are short.
func (t *Team) share(buf []byte) Blocks {
	return equal(buf, (len(buf)/t.unit+t.size-1)/t.size*t.unit)
}

// fills reports whether the shares of n bytes, and of its segments, are sure to leave
// none empty.
func (t *Team) fills(n int) bool { return min(n, t.segment())/t.unit/t.size >= t.size }

func (b *Blocks) at(rank int) []byte {
	if b.counts == nil {
		return clip(b.buf, rank*b.step, b.size)
	}
	return b.buf[b.offsets[rank]*b.step:][:b.counts[rank]*b.step]
}

// packed reports whether each block starts where the one before it ends.
func (b *Blocks) packed() bool {
	for i := 1; i < len(b.counts); i++ {
		if b.offsets[i] != b.offsets[i-1]+b.counts[i-1] {
			return false
		}
	}
	return b.counts != nil || b.step == b.size
}

// run returns the packed blocks of a span.
func (b *Blocks) run(s span) []byte {
	if b.counts == nil {
		return clip(b.buf, s.lo*b.step, s.size()*b.step)
	}
	return b.buf[b.offsets[s.lo]*b.step : (b.offsets[s.hi-1]+b.counts[s.hi-1])*b.step]
}

// longest returns the size of the longest block.
func (b *Blocks) longest() int {
	n := b.size
	for _, count := range b.counts {
		n = max(n, count*b.step)
	}
	return n
}
