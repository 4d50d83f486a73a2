package collective

import "github.com/gompi/gompi/internal/quick"

// Scan sets each rank's dst, which may be src, to the reduction of src on the ranks
// below it and, if inclusive, on itself. If that is none, dst stays as it is.
func (t *Team) Scan(dst, src []byte, op Op, inclusive bool) error {
	if len(src) <= max(2*leastPiece, t.size*leastPiece/4) {
		return t.scanDoubling(dst, src, op, inclusive)
	}
	if err := t.agree(len(src), func() error { return t.scanDoubling(nil, nil, nil, inclusive) }); err != nil {
		return err
	}
	// A pipeline through the ranks in order leaves each node once.
	piece := t.whole(min(max(len(src)/t.size, leastPiece), quick.Piece))
	below, total := t.Scratch(piece), t.Scratch(piece)
	for at := 0; at < len(src); at += piece {
		out, own := clip(dst, at, piece), clip(src, at, piece)
		if err := t.scanPiece(out, own, below[:len(own)], total[:len(own)], op, inclusive); err != nil {
			return err
		}
	}
	return t.wait(nil)
}

// scanPiece leaves the send of its total in progress.
func (t *Team) scanPiece(dst, src, below, total []byte, op Op, inclusive bool) error {
	if t.rank > 0 {
		t.irecv(below, t.rank-1)
	}
	if err := t.wait(nil); err != nil {
		return err
	}
	if inclusive {
		total = dst
	}
	switch {
	case t.rank > 0:
		if t.combine(op, total, below, src); !inclusive {
			Copy(dst, below)
		}
	case inclusive:
		Copy(total, src)
	default:
		total = src
	}
	if t.rank+1 < t.size {
		t.isend(total, t.rank+1)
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
