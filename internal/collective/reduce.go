package collective

// Reduce reduces all ranks' src into root's dst, which may be its src.
func (t *Team) Reduce(dst, src []byte, op Op, root int) error {
	if t.contested(len(src)) {
		return t.contest("Reduce", func() error { return t.Reduce(dst, src, op, root) })
	}
	switch {
	case t.board != nil && t.deals() && (t.size <= 4 || len(src) <= rootReduce):
		return t.reduceDirect(dst, src, op, root)
	case t.board != nil:
	case len(src) <= max(t.limit(shortReduce), t.size/t.perNode*shortBlock):
		return t.reduceTree(dst, src, op, root)
	case t.size <= 3 || !t.layered() && t.dear() && len(src) <= t.size*leastPiece:
		t.vouch(len(src))
		return t.reducePieces(dst, src, op, root, t.limit(pipePiece))
	case !t.layered() && !t.sharesKernel() && t.fills(len(src)):
		t.vouch(len(src))
	default:
		if err := t.agree(len(src), func() error { return t.reduceTree(nil, nil, nil, root) }); err != nil {
			return err
		}
		if t.sharesKernel() {
			binomial := t.binomial()
			return binomial.reducePieces(dst, src, op, root, treePiece)
		}
	}
	for at, n := 0, t.segment(); at < len(src); at += n {
		if err := t.reduceLong(clip(dst, at, n), clip(src, at, n), op, root); err != nil {
			return err
		}
	}
	return nil
}

// reducePieces passes pieces up a tree.
func (t *Team) reducePieces(dst, src []byte, op Op, root, piece int) error {
	for at, n := 0, t.whole(piece); at < len(src); at += n {
		if err := t.reduceTree(clip(dst, at, n), clip(src, at, n), op, root); err != nil {
			return err
		}
	}
	return nil
}

// segment returns how many bytes of a long reduction are finished before the next
// are begun, which bounds its scratch memory.
func (t *Team) segment() int { return t.whole(max(reduceSegment, t.size*leastPiece)) }

// reduceLong has each rank of a node, or of a flat team, reduce one block.
func (t *Team) reduceLong(dst, src []byte, op Op, root int) error {
	defer t.restore(t.used)
	inner, innerRoot := *t, root
	if t.layered() {
		inner, innerRoot = t.node(), root%t.perNode
	}
	in, out := inner.share(src), inner.share(dst)
	own := out.at(inner.rank)
	if t.rank != root {
		own = t.Scratch(len(in.at(inner.rank)))
	}
	if err := inner.ReduceScatterv(own, &in, op); err != nil {
		return err
	}
	if t.layered() {
		lane := t.lane()
		if err := lane.Reduce(own, own, op, root/t.perNode); err != nil || lane.rank != root/t.perNode {
			return err
		}
	}
	if inner.board != nil {
		return inner.gatherDirect(&Blocks{buf: dst, step: in.step, size: in.size}, own, innerRoot)
	}
	return inner.Gatherv(&out, own, innerRoot)
}

func (t *Team) reduceTree(dst, src []byte, op Op, root int) error {
	s, parent := t.subtree(root)
	if s.size() == 1 && parent != nobody {
		return t.send(src, parent)
	}
	defer t.restore(t.used)
	t.operands = t.operands[:0]
	if err := t.wait(t.takeOperands(s, src)); err != nil {
		return err
	}
	if parent != nobody {
		dst = t.Scratch(len(src))
	}
	if t.fold(op, dst, s); parent == nobody {
		return nil
	}
	return t.send(dst, parent)
}

// takeOperands appends, in rank order, the caller's own operand and those of its
// children in s.
func (t *Team) takeOperands(s span, own []byte) (err error) {
	if s.size() == 1 {
		t.operands = append(t.operands, operand{s.lo, own})
		return nil
	}
	for at := s.lo; at < s.hi && err == nil; {
		b := t.branch(s, at)
		if at = b.hi; b.has(t.rank) {
			err = t.takeOperands(b, own)
			continue
		}
		buf := t.Scratch(len(own))
		t.operands = append(t.operands, operand{b.lo, buf})
		err = t.take(buf, b.lo)
	}
	return err
}

// ReduceScatter reduces block i of all ranks' src into rank i's dst, which may be
// that block.
func (t *Team) ReduceScatter(dst, src []byte, op Op) error {
	n := len(dst)
	if t.contested(n) {
		return t.contest("ReduceScatter", func() error { return t.ReduceScatter(dst, src, op) })
	}
	if t.board == nil && (len(src) <= t.limit(shortReduce) || n <= shortAlltoall.cheap) {
		return t.reduceScatterShort(dst, src, op)
	}
	if !t.layered() {
		t.vouch(n)
		blocks := equal(src, n)
		return t.ReduceScatterv(dst, &blocks, op)
	}
	if err := t.agreeAll(n, func() error { return t.reduceScatterShort(nil, nil, nil) }); err != nil {
		return err
	}

	defer t.restore(t.used)
	node, lane := t.node(), t.lane()
	partial := equal(t.Scratch(lane.size*n), n)
	for i := range lane.size {
		blocks := equal(src[i*node.size*n:], n)
		if err := node.ReduceScatterv(partial.at(i), &blocks, op); err != nil {
			return err
		}
	}
	return lane.ReduceScatterv(dst, &partial, op)
}

func (t *Team) reduceScatterShort(dst, src []byte, op Op) error {
	defer t.restore(t.used)
	if n, other := len(dst), 1-t.rank; t.size == 2 {
		return t.combineWith(other, op, dst, src[t.rank*n:][:n], src[other*n:][:n], t.Scratch(n))
	}
	var all []byte
	if t.rank == 0 {
		all = t.Scratch(len(src))
	}
	if err := t.reduceTree(all, src, op, 0); err != nil {
		return err
	}
	return t.scatterShort(dst, all, 0)
}

// combineWith sends out to peer, and sets dst to the reduction of own with what
// peer sends, which arrives in spare.
func (t *Team) combineWith(peer int, op Op, dst, own, out, spare []byte) error {
	if err := t.exchange(spare, peer, out, peer); err != nil {
		return err
	}
	if peer < t.rank {
		own, spare = spare, own
	}
	t.combine(op, dst, own, spare)
	return nil
}

// ReduceScatterv is ReduceScatter for blocks of any length, on which the ranks
// agree. Each block goes straight to its rank.
func (t *Team) ReduceScatterv(dst []byte, src *Blocks, op Op) error {
	if t.board != nil {
		if t.deals() {
			return t.reduceScatterDirect(dst, src, op)
		}
		if err := t.swap(nil); err != nil {
			return err
		}
	}
	defer t.restore(t.used)
	piece := t.whole(max(reduceSegment/t.size, leastPiece))
	room := min(piece, len(dst))
	arrived := t.Scratch(t.size * room)
	for at, end := 0, src.longest(); at < end; at += piece {
		out := clip(dst, at, piece)
		t.operands = t.operands[:0]
		for rank := range t.size {
			data := arrived[rank*room:][:len(out)]
			if rank == t.rank {
				data = clip(src.at(rank), at, piece)
			} else if len(out) > 0 {
				t.irecv(data, rank)
			}
			t.operands = append(t.operands, operand{rank, data})
		}
		for d := 1; d < t.size; d++ {
			if part := clip(src.at(t.ahead(d)), at, piece); len(part) > 0 {
				t.isend(part, t.ahead(d))
			}
		}
		if err := t.wait(nil); err != nil {
			return err
		}
		t.fold(op, out, span{0, t.size})
	}
	return nil
}
