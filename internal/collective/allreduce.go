package collective

import "math/bits"

// Allreduce reduces all ranks' src into every dst, which may be src.
func (t *Team) Allreduce(dst, src []byte, op Op) error {
	if t.contested(len(src)) {
		return t.contest("Allreduce", func() error { return t.Allreduce(dst, src, op) })
	}
	switch {
	case t.board != nil && t.size*len(src) <= directReduce:
		return t.allreduceDirect(dst, src, op)
	case t.board == nil && len(src) <= t.limit(shortReduce):
		return t.allreduceShort(dst, src, op)
	case t.fills(len(src)) && (t.leaderless() || t.local() && !t.flies(min(len(src), t.segment()))):
		t.vouch(len(src))
	default:
		if err := t.agreeAll(len(src), func() error { return t.allreduceShort(nil, nil, nil) }); err != nil {
			return err
		}
	}
	for at, n := 0, t.segment(); at < len(src); at += n {
		if err := t.allreduceLong(clip(dst, at, n), clip(src, at, n), op); err != nil {
			return err
		}
	}
	return nil
}

func (t *Team) allreduceShort(dst, src []byte, op Op) error {
	if t.size == 2 {
		mark := t.used
		err := t.combineWith(1-t.rank, op, dst, src, src, t.Scratch(len(src)))
		t.restore(mark)
		return err
	}
	if t.leaderless() {
		return t.butterfly(dst, src, op, len(src))
	}
	node := t.node()
	if err := node.reduceTree(dst, src, op, 0); err != nil {
		return err
	}
	if node.rank == 0 && !t.local() {
		lane := t.lane()
		if err := lane.butterfly(dst, dst, op, len(src)); err != nil {
			return err
		}
	}
	return node.bcastTree(dst, 0)
}

// flies reports whether a segment of n bytes takes a butterfly. Where ranks pair up
// first, that moves twice the bytes that it must.
func (t *Team) flies(n int) bool {
	return !t.layered() && t.board == nil && (t.paired() || n < t.size*leastPiece)
}

func (t *Team) allreduceLong(dst, src []byte, op Op) error {
	if t.flies(len(src)) {
		return t.butterfly(dst, src, op, t.limit(shortReduce))
	}
	inner := *t
	if t.layered() {
		inner = t.node()
	}
	in, out := inner.share(src), inner.share(dst)
	own := out.at(inner.rank)
	if err := inner.ReduceScatterv(own, &in, op); err != nil {
		return err
	}
	if t.layered() {
		lane := t.lane()
		if err := lane.Allreduce(own, own, op); err != nil {
			return err
		}
	}
	return inner.allgatherBlocks(&out, own)
}

// butterfly is an allreduce among a power of two of seats, which are the spans at
// the last full level of the grouping. The second rank of a seat only gives its
// operand to the first, and gets the result.
func (t *Team) butterfly(dst, src []byte, op Op, halveAbove int) error {
	defer t.restore(t.used)
	depth, seat, s := bits.Len(uint(t.size))-1, 0, span{0, t.size}
	for range depth {
		half := t.half(s, t.rank)
		if seat *= 2; half.lo != s.lo {
			seat++
		}
		s = half
	}
	if t.rank != s.lo {
		if err := t.send(src, s.lo); err != nil {
			return err
		}
		return t.recv(dst, s.lo)
	}
	w := wing{t, depth, seat, halveAbove, t.Scratch(len(src))}
	if s.size() == 1 {
		return w.fly(dst, src, op, 0)
	}
	if err := t.recv(w.spare, t.rank+1); err != nil {
		return err
	}
	t.combine(op, dst, src, w.spare)
	if err := w.fly(dst, dst, op, 0); err != nil {
		return err
	}
	return t.send(dst, t.rank+1)
}

// A wing is a seat's part in a butterfly.
type wing struct {
	team                    *Team
	depth, seat, halveAbove int
	spare                   []byte
}

// partner returns the first rank of the seat that differs from the caller's in bit.
func (w *wing) partner(bit int) int {
	s := span{0, w.team.size}
	for level := w.depth - 1; level >= 0; level-- {
		low, high := w.team.halves(s)
		if s = low; (w.seat^1<<bit)>>level&1 != 0 {
			s = high
		}
	}
	return s.lo
}

// fly takes the steps from bit on. A short vector is exchanged whole (recursive
// doubling). Of a long one, each partner goes on with a half, and they exchange
// their results (Rabenseifner's algorithm).
func (w *wing) fly(dst, src []byte, op Op, bit int) error {
	t := w.team
	if bit == w.depth {
		Copy(dst, src)
		return nil
	}
	peer := w.partner(bit)
	if len(src) <= w.halveAbove || bit == w.depth-1 && len(src) <= t.limit(shortPair) {
		if err := t.combineWith(peer, op, dst, src, src, w.spare[:len(src)]); err != nil {
			return err
		}
		return w.fly(dst, dst, op, bit+1)
	}
	cut := len(src) / t.unit / 2 * t.unit
	kept, keptSrc, given, givenSrc := dst[:cut], src[:cut], dst[cut:], src[cut:]
	if peer < t.rank {
		kept, keptSrc, given, givenSrc = given, givenSrc, kept, keptSrc
	}
	if err := t.combineWith(peer, op, kept, keptSrc, givenSrc, w.spare[:len(kept)]); err != nil {
		return err
	}
	if err := w.fly(kept, kept, op, bit+1); err != nil {
		return err
	}
	return t.exchange(given, peer, kept, peer)
}
