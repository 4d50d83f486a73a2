package collective

import "github.com/gompi/gompi/internal/quick"

// These algorithms run on a board. Every step checks the call's length, so they
// need no opening.

// streamFrom is the output of all ranks of a node from which it will not stay in
// their caches, and so is better written past them.
const streamFrom = 32 << 20

// shown returns used bytes, from at, of the n that a rank has in the present step. The
// profile counts them as read.
func (t *Team) shown(rank, n, at, used int) []byte {
	if rank != t.rank {
		t.ch.Copied(t.member(rank), 0, used)
	}
	return t.board.payload(rank, n)[at:][:used]
}

// copyOut copies from a board into an output of the given size. The caller will
// soon read next.
func (t *Team) copyOut(dst, src, next []byte, output int) {
	if output*t.size < streamFrom || len(src) < brief {
		quick.Bulk(dst, src)
		return
	}
	head := copy(dst, src[:toLine(dst[:len(src)])])
	if len(next) == 0 {
		next = src
	}
	quick.StreamAndFetch(dst[head:], src[head:], next)
}

func (t *Team) bcastDirect(buf []byte, root int) error {
	size := baySize
	if !t.board.crowded { // The others copy out while root copies in.
		size = min(max(len(buf)/8&^(cacheLine-1), shelfSize/4), shelfSize)
	}
	for at := 0; at == 0 || at < len(buf); at += size {
		piece := clip(buf, at, size)
		if t.rank == root {
			if err := t.post(piece); err != nil {
				return err
			}
			continue
		}
		if err := t.post(nil); err != nil {
			return err
		}
		if err := t.read(root, false); err != nil {
			return err
		}
		t.copyOut(piece, t.shown(root, len(piece), 0, len(piece)), nil, len(buf))
	}
	return nil
}

// swapBlocks is one step in which each rank shows src, and fills block i of dst with
// the n bytes from at of rank i's.
func (t *Team) swapBlocks(dst, src []byte, at, n int) error {
	if err := t.swap(src); err != nil {
		return err
	}
	for rank := range t.size {
		quick.Copy(dst[rank*n:], t.shown(rank, len(src), at, n))
	}
	return nil
}

// allgatherDirect fills the others' blocks of dst, while they get own.
func (t *Team) allgatherDirect(dst *Blocks, own []byte) error {
	for at, end := 0, dst.longest(); at == 0 || at < end; at += baySize {
		if err := t.swap(clip(own, at, baySize)); err != nil {
			return err
		}
		for rank := range t.size {
			piece := clip(dst.at(rank), at, baySize)
			if rank != t.rank {
				t.copyOut(piece, t.shown(rank, len(piece), 0, len(piece)), nil, len(dst.buf))
			} else if len(piece) > 0 && &piece[0] != &own[at] {
				t.copyOut(piece, clip(own, at, baySize), clip(own, at+baySize, baySize), len(dst.buf))
			}
		}
	}
	return nil
}

// deal is a step in which each rank has n bytes, from at, of each other rank's block.
func (t *Team) deal(src *Blocks, at, n int) error {
	room, err := t.draft(t.size * n)
	if err != nil {
		return err
	}
	for rank := range t.size {
		if rank != t.rank {
			quick.Bulk(room[rank*n:], clip(src.at(rank), at, n))
		}
	}
	if err := t.publish(); err != nil {
		return err
	}
	return t.readAll()
}

// dealt returns what a rank has for the caller after a deal of n bytes, or the part
// of the caller's own block.
func (t *Team) dealt(rank int, src *Blocks, at, n int) []byte {
	if rank == t.rank {
		return clip(src.at(rank), at, n)
	}
	return t.shown(rank, t.size*n, t.rank*n, len(clip(src.at(t.rank), at, n)))
}

func (t *Team) alltoallDirect(dst, src []byte, block int) error {
	in, out, piece := equal(src, block), equal(dst, block), block
	if len(src) > baySize {
		piece = baySize / t.size &^ (cacheLine - 1)
	}
	for at := 0; at == 0 || at < block; at += max(piece, 1) {
		n := min(piece, block-at)
		if err := t.deal(&in, at, n); err != nil {
			return err
		}
		for rank := range t.size {
			t.copyOut(out.at(rank)[at:], t.dealt(rank, &in, at, n), in.at(rank)[at+n:], len(dst))
		}
	}
	return nil
}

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
		if err := t.deal(src, at, n); err != nil {
			return err
		}
		out := clip(dst, at, n)
		t.operands = t.operands[:0]
		for rank := range t.size {
			t.operands = append(t.operands, operand{rank, t.dealt(rank, src, at, n)[:len(out)]})
		}
		t.fold(op, out, span{0, t.size})
	}
	return nil
}

// reduceDirect has each rank that wants the result reduce all operands itself.
func (t *Team) reduceDirect(dst, src []byte, op Op, wanted bool) error {
	if err := t.post(src); err != nil || !wanted {
		return err
	}
	if err := t.readAll(); err != nil || len(src) == 0 {
		return err
	}
	n := len(src)
	if t.size == 2 {
		if t.rank == 0 {
			op(dst, src, t.shown(1, n, 0, n))
		} else {
			op(dst, t.shown(0, n, 0, n), src)
		}
		return nil
	}
	t.operands = t.operands[:0]
	for rank := range t.size {
		t.operands = append(t.operands, operand{rank, t.shown(rank, n, 0, n)})
	}
	t.fold(op, dst, span{0, t.size})
	return nil
}
