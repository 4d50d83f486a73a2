package collective

// deals reports whether a board can deal whole elements.
func (t *Team) deals() bool { return t.size*t.unit <= baySize }

func (t *Team) reduceScatterDirect(dst []byte, src *Blocks, op Op) error {
	end := src.longest()
	piece := end
	if t.size*end > baySize {
		piece = t.whole(baySize / t.size)
	}
	for at := 0; at == 0 || at < end; at += max(piece, 1) {
		n := min(piece, end-at)
		if err := t.dealAll(src, at, n); err != nil {
			return err
		}
		out := clip(dst, at, n)
		t.operands = t.operands[:0]
		for rank := range t.size {
			t.operands = append(t.operands, operand{rank, t.dealt(rank, src, at, n, len(out))})
		}
		t.fold(op, out, span{0, t.size})
	}
	return nil
}

// allreduceDirect has each rank reduce all operands itself.
func (t *Team) allreduceDirect(dst, src []byte, op Op) error {
	if err := t.swap(src); err != nil {
		return err
	}
	t.foldBoard(dst, src, op)
	return nil
}

// foldBoard reduces the caller's own operand with the others' payloads.
func (t *Team) foldBoard(dst, own []byte, op Op) {
	n := len(own)
	switch {
	case n == 0:
	case t.size == 2 && t.rank == 0:
		op(dst, own, t.shown(1, n, 0, n))
	case t.size == 2:
		op(dst, t.shown(0, n, 0, n), own)
	default:
		t.operands = t.operands[:0]
		for rank := range t.size {
			t.operands = append(t.operands, operand{rank, t.shown(rank, n, 0, n)})
		}
		t.operands[t.rank].data = own
		t.fold(op, dst, span{0, t.size})
	}
}

// reduceDirect has root reduce all operands itself.
func (t *Team) reduceDirect(dst, src []byte, op Op, root int) error {
	for at, size := 0, t.whole(t.flow(len(src))); at == 0 || at < len(src); at += size {
		own := clip(src, at, size)
		if t.rank != root {
			if err := t.post(own); err != nil {
				return err
			}
			continue
		}
		if err := t.swap(nil); err != nil {
			return err
		}
		t.foldBoard(clip(dst, at, size), own, op)
	}
	return nil
}

// scanDirect has each rank reduce the operands below it itself, from the left.
func (t *Team) scanDirect(dst, src []byte, op Op, inclusive bool) error {
	if err := t.post(src); err != nil {
		return err
	}
	last := t.rank
	if !inclusive {
		last--
	}
	var total []byte
	for rank := 0; rank <= last; rank++ {
		if err := t.read(rank, false); err != nil {
			return err
		}
		if next := t.shown(rank, len(src), 0, len(src)); rank == 0 {
			total = next
		} else {
			t.combine(op, dst, total, next)
			total = dst
		}
	}
	Copy(dst, total)
	return nil
}

// scanDirectChain passes running totals through the ranks in order.
func (t *Team) scanDirectChain(dst, src []byte, op Op, inclusive bool) error {
	for at, size := 0, t.whole(min(t.flow(len(src)), shelfSize)); at < len(src); at += size {
		own := clip(src, at, size)
		total, err := t.draft(len(own))
		if err != nil {
			return err
		}
		var result []byte
		if t.rank == 0 {
			Copy(total, own)
		} else {
			if err := t.read(t.rank-1, false); err != nil {
				return err
			}
			result = t.shown(t.rank-1, len(own), 0, len(own))
			if t.rank == t.size-1 && inclusive { // Nobody needs its total but itself.
				total = clip(dst, at, size)
			}
			op(total, result, own)
		}
		if err := t.publish(); err != nil {
			return err
		}
		if inclusive {
			result = total
		}
		Copy(clip(dst, at, size), result)
	}
	return nil
}
