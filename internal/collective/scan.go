package collective

// Scan sets each rank's dst, which may be src, to the reduction of src on the ranks
// below it and, if inclusive, on itself. If that is none, dst stays as it is.
//
// A shallow team groups its operands from the left, as long scans of any team do.
func (t *Team) Scan(dst, src []byte, op Op, inclusive bool) error {
	if t.contested(len(src)) && t.shallow() {
		return t.contest("Scan", func() error { return t.Scan(dst, src, op, inclusive) })
	}
	switch {
	case t.board == nil || !t.shallow():
	case t.size*len(src) <= directScan:
		return t.scanDirect(dst, src, op, inclusive)
	case t.deals():
		return t.scanDirectChain(dst, src, op, inclusive)
	default:
		if err := t.swap(nil); err != nil {
			return err
		}
	}
	if len(src) <= max(2*leastPiece, t.size*leastPiece/4) {
		return t.scanShort(dst, src, op, inclusive)
	}
	if t.shallow() {
		t.vouch(len(src))
	}
	if err := t.agree(len(src), func() error { return t.scanShort(nil, nil, nil, inclusive) }); err != nil {
		return err
	}
	return t.scanChain(dst, src, op, inclusive, t.whole(min(max(len(src)/t.size, t.limit(scanPiece)), t.limit(pipePiece))))
}

func (t *Team) scanShort(dst, src []byte, op Op, inclusive bool) error {
	if t.shallow() {
		return t.scanChain(dst, src, op, inclusive, max(len(src), 1))
	}
	return t.scanDoubling(dst, src, op, inclusive)
}

// scanChain is a pipeline through the ranks in order, which leaves each node once.
func (t *Team) scanChain(dst, src []byte, op Op, inclusive bool, piece int) error {
	defer t.restore(t.used)
	piece = min(piece, max(len(src), 1))
	below, total := t.Scratch(piece), t.Scratch(piece)
	for at := 0; at == 0 || at < len(src); at += piece {
		out, own := clip(dst, at, piece), clip(src, at, piece)
		if err := t.scanPiece(out, own, below[:len(own)], total[:len(own)], op, inclusive); err != nil {
			return err
		}
	}
	if err := t.wait(nil); err != nil || t.rank > 0 || !inclusive {
		return err
	}
	Copy(dst, src)
	return nil
}

// scanPiece may leave the send of its total in progress. The first rank leaves dst.
func (t *Team) scanPiece(dst, src, below, total []byte, op Op, inclusive bool) (err error) {
	if t.rank > 0 {
		err = t.take(below, t.rank-1)
	}
	if err := t.wait(err); err != nil {
		return err
	}
	if inclusive {
		total = dst
	}
	if t.rank == 0 {
		total = src
	} else if t.combine(op, total, below, src); !inclusive {
		Copy(dst, below)
	}
	if t.rank+1 < t.size {
		return t.give(total, t.rank+1)
	}
	return nil
}

// scanDoubling doubles, in each step, the run of ranks that a total covers.
func (t *Team) scanDoubling(dst, src []byte, op Op, inclusive bool) error {
	defer t.restore(t.used)
	below, total := t.Scratch(len(src)), dst
	if !inclusive {
		total = t.Scratch(len(src))
	}
	Copy(total, src)
	for d := 1; d < t.size; d *= 2 {
		source, dest := max(t.rank-d, nobody), t.rank+d
		if dest >= t.size {
			dest = nobody
		}
		if err := t.exchange(below, source, total, dest); err != nil {
			return err
		}
		if source == nobody {
			continue
		}
		switch t.combine(op, total, below, total); {
		case inclusive:
		case d == 1:
			Copy(dst, below)
		default:
			t.combine(op, dst, below, dst)
		}
	}
	return nil
}
