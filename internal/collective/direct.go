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

// flow returns how many of n bytes to pass in a step where some ranks only write and
// others only read. On cores of their own, small steps let both work at once.
func (t *Team) flow(n int) int {
	if t.board.crowded {
		return baySize
	}
	return min(max(n/8&^(cacheLine-1), shelfSize/4), shelfSize)
}

// hear is a step in which the caller only reads one rank.
func (t *Team) hear(rank int) error {
	if err := t.post(nil); err != nil {
		return err
	}
	return t.read(rank, false)
}

func (t *Team) bcastDirect(buf []byte, root int) error {
	for at, size := 0, t.flow(len(buf)); at == 0 || at < len(buf); at += size {
		piece := clip(buf, at, size)
		if t.rank == root {
			if err := t.post(piece); err != nil {
				return err
			}
			continue
		}
		if err := t.hear(root); err != nil {
			return err
		}
		t.copyOut(piece, t.shown(root, len(piece), 0, len(piece)), nil, len(buf))
	}
	return nil
}

func (t *Team) gatherDirect(dst *Blocks, src []byte, root int) error {
	end := dst.longest()
	for at, size := 0, t.flow(end); at == 0 || at < end; at += size {
		if t.rank != root {
			if err := t.post(clip(src, at, size)); err != nil {
				return err
			}
			continue
		}
		if err := t.post(nil); err != nil {
			return err
		}
		Copy(clip(dst.at(root), at, size), clip(src, at, size))
		for d := 1; d < t.size; d++ {
			if err := t.read(t.ahead(d), false); err != nil {
				return err
			}
			piece := clip(dst.at(t.ahead(d)), at, size)
			quick.Bulk(piece, t.shown(t.ahead(d), len(piece), 0, len(piece)))
		}
	}
	return nil
}

func (t *Team) scatterDirect(dst, src []byte, root int) error {
	blocks, size := equal(src, len(dst)), min(t.flow(len(dst)), baySize/t.size&^(cacheLine-1))
	for at := 0; at == 0 || at < len(dst); at += size {
		piece := clip(dst, at, size)
		if t.rank == root {
			if err := t.deal(&blocks, at, len(piece)); err != nil {
				return err
			}
		} else if err := t.hear(root); err != nil {
			return err
		}
		Copy(piece, t.dealt(root, &blocks, at, len(piece), len(piece)))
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
		if err := t.post(clip(own, at, baySize)); err != nil {
			return err
		}
		if piece := clip(dst.at(t.rank), at, baySize); len(piece) > 0 && &piece[0] != &own[at] {
			t.copyOut(piece, clip(own, at, baySize), clip(own, at+baySize, baySize), len(dst.buf))
		}
		if err := t.readAll(); err != nil {
			return err
		}
		for d := 1; d < t.size; d++ {
			piece := clip(dst.at(t.ahead(d)), at, baySize)
			t.copyOut(piece, t.shown(t.ahead(d), len(piece), 0, len(piece)), nil, len(dst.buf))
		}
	}
	return nil
}

// deal is a step in which the caller shows n bytes, from at, of each other rank's block.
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
	return t.publish()
}

// dealAll is a deal by all ranks.
func (t *Team) dealAll(src *Blocks, at, n int) error {
	if err := t.deal(src, at, n); err != nil {
		return err
	}
	return t.readAll()
}

// dealt returns the used bytes that a rank has for the caller after a deal of n, or
// that part of the caller's own block.
func (t *Team) dealt(rank int, src *Blocks, at, n, used int) []byte {
	if rank == t.rank {
		return clip(src.at(rank), at, n)
	}
	return t.shown(rank, t.size*n, t.rank*n, used)
}

func (t *Team) alltoallDirect(dst, src []byte, block int) error {
	in, out, piece := equal(src, block), equal(dst, block), block
	if len(src) > baySize {
		piece = baySize / t.size &^ (cacheLine - 1)
	}
	for at := 0; at == 0 || at < block; at += max(piece, 1) {
		n := min(piece, block-at)
		if err := t.dealAll(&in, at, n); err != nil {
			return err
		}
		for rank := range t.size {
			t.copyOut(out.at(rank)[at:], t.dealt(rank, &in, at, n, n), in.at(rank)[at+n:], len(dst))
		}
	}
	return nil
}
