package collective

import "github.com/gompi/gompi/internal/quick"

// An Op sets dst[i] = a[i] ∘ b[i] for whole elements. dst may be a or b.
type Op func(dst, a, b []byte)

// foldPiece is how many bytes are reduced in one go. A few such stay in the
// first-level cache, and the garbage collector does not wait long.
const foldPiece = 8 << 10

// combine applies op to buffers of any length.
func (r *Round) combine(op Op, dst, a, b []byte) {
	if len(dst) <= quick.Piece {
		if len(dst) > 0 {
			op(dst, a, b)
		}
		return
	}
	for at, n := 0, r.whole(quick.Piece); at < len(dst); at += n {
		op(clip(dst, at, n), clip(a, at, n), clip(b, at, n))
	}
}

// An operand is the reduction of the span of ranks that starts at lo.
type operand struct {
	lo   int
	data []byte
}

// fold reduces the round's operands, which cover s in order, into dst. That may be
// one of them.
func (t *Team) fold(op Op, dst []byte, s span) {
	switch operands := t.operands; {
	case len(operands) == 1:
		Copy(dst, operands[0].data)
	case len(operands) == 2:
		t.combine(op, dst, operands[0].data, operands[1].data)
	default:
		for at, n := 0, t.whole(foldPiece); at < len(dst); at += n {
			t.foldRange(op, clip(dst, at, n), at, s, operands)
		}
	}
	clear(t.operands) // They hold the caller's buffers.
}

// foldRange reduces the bytes from at of two or more operands.
func (t *Team) foldRange(op Op, dst []byte, at int, s span, operands []operand) {
	mark := t.used
	low, high := t.halves(s)
	split := 1
	for operands[split].lo < high.lo {
		split++
	}
	a, b := operands[0].data[at:][:len(dst)], operands[split].data[at:][:len(dst)]
	if split > 1 {
		a = t.Scratch(len(dst))
		t.foldRange(op, a, at, low, operands[:split])
	}
	if len(operands)-split > 1 {
		b = t.Scratch(len(dst))
		t.foldRange(op, b, at, high, operands[split:])
	}
	op(dst, a, b)
	t.restore(mark)
}
