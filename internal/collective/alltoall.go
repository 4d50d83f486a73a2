package collective

// Alltoall sends block i of src to rank i, and fills block i of dst from rank i.
// dst may be src.
func (t *Team) Alltoall(dst, src []byte) error {
	n := len(src) / t.size
	if t.contested(n) {
		return t.contest("Alltoall", func() error { return t.Alltoall(dst, src) })
	}
	switch {
	case t.board != nil && len(src) <= swapMost:
		return t.swapBlocks(dst, src, t.rank*n, n)
	case t.board != nil:
		return t.alltoallDirect(dst, src, n)
	case n <= t.limit(shortAlltoall) || t.size <= 2 && n <= alltoallPieces/2:
		return t.alltoallShort(dst, src)
	case !t.layered() && n < longBlock:
		t.vouch(n)
	default:
		if err := t.agreeAll(n, func() error { return t.alltoallShort(nil, nil) }); err != nil {
			return err
		}
	}
	if t.layered() && n <= shortBlock {
		return t.alltoallLanes(dst, src, false)
	}
	piece := t.whole(max(alltoallPieces/t.size, leastPiece))
	for at := 0; at < n; at += piece {
		size := min(piece, n-at)
		if err := t.alltoallPiece(&Blocks{buf: dst[at:], step: n, size: size}, &Blocks{buf: src[at:], step: n, size: size}); err != nil {
			return err
		}
	}
	return nil
}

func (t *Team) alltoallPiece(dst, src *Blocks) error {
	defer t.restore(t.used)
	out := *src
	if &dst.buf[0] == &src.buf[0] {
		out = equal(t.Scratch(t.size*src.size), src.size)
		for i := range t.size {
			Copy(out.at(i), src.at(i))
		}
	}
	if src.size < longBlock {
		return t.Alltoallv(dst, &out)
	}
	for d := 1; d < t.size; d++ {
		source, dest := t.ahead(-d), t.ahead(d)
		if t.paired() { // In pairs, each rank waits for one other and not two.
			source, dest = t.rank^d, t.rank^d
		}
		if err := t.exchange(dst.at(source), source, out.at(dest), dest); err != nil {
			return err
		}
	}
	Copy(dst.at(t.rank), out.at(t.rank))
	return nil
}

func (t *Team) alltoallShort(dst, src []byte) error {
	switch {
	case t.size == 1:
		Copy(dst, src)
		return nil
	case t.size == 2:
		return t.alltoallPair(dst, src)
	case t.shallow():
		return t.alltoallStar(dst, src)
	case t.layered():
		return t.alltoallLanes(dst, src, true)
	}
	return t.alltoallBruck(dst, src)
}

func (t *Team) alltoallPair(dst, src []byte) error {
	defer t.restore(t.used)
	n, other := len(src)/2, 1-t.rank
	out := src[other*n:][:n]
	if n > 0 && &dst[0] == &src[0] {
		out = t.Scratch(n)
		Copy(out, src[other*n:][:n])
	}
	err := t.exchange(dst[other*n:][:n], other, out, other)
	Copy(dst[t.rank*n:], src[t.rank*n:][:n])
	return err
}

// alltoallStar has the first rank sort all blocks.
func (t *Team) alltoallStar(dst, src []byte) error {
	defer t.restore(t.used)
	var rows, columns []byte
	if t.rank == 0 {
		rows, columns = t.Scratch(t.size*len(src)), t.Scratch(t.size*len(src))
	}
	if err := t.gatherShort(rows, src, 0); err != nil {
		return err
	}
	if t.rank == 0 {
		transpose(columns, rows, t.size, t.size)
	}
	return t.scatterShort(dst, columns, 0)
}

// alltoallLanes takes each block along a lane to its node, and then to its rank.
func (t *Team) alltoallLanes(dst, src []byte, opening bool) error {
	defer t.restore(t.used)
	node, lane := t.node(), t.lane()
	step := func(part *Team, dst, src []byte) error {
		if opening {
			return part.alltoallShort(dst, src)
		}
		return part.Alltoall(dst, src)
	}
	arrived := t.Scratch(len(src))
	if err := step(&lane, arrived, src); err != nil {
		return err
	}
	transpose(dst, arrived, lane.size, node.size)
	if err := step(&node, arrived, dst); err != nil {
		return err
	}
	transpose(dst, arrived, node.size, lane.size)
	return nil
}

// alltoallBruck is Bruck's algorithm: a block that must travel i ranks ahead makes
// one hop for each bit of i.
func (t *Team) alltoallBruck(dst, src []byte) error {
	defer t.restore(t.used)
	n := len(src) / t.size
	held, in, out := t.Scratch(len(src)), t.Scratch(len(src)/2), t.Scratch(len(src)/2)
	copy(held[copy(held, src[t.rank*n:]):], src)
	for d := 1; d < t.size; d *= 2 {
		size := 0
		for i := d; i < t.size; i += 2 * d {
			size += copy(out[size:], clip(held, i*n, d*n))
		}
		if err := t.exchange(in[:size], t.ahead(-d), out[:size], t.ahead(d)); err != nil {
			return err
		}
		for i, at := d, 0; i < t.size; i += 2 * d {
			at += copy(clip(held, i*n, d*n), in[at:])
		}
	}
	for i := range t.size {
		copy(dst[t.ahead(-i)*n:], held[i*n:][:n])
	}
	return nil
}
