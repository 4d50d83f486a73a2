package collective

// Allgather puts each rank's src into its block of every dst.
func (t *Team) Allgather(dst, src []byte) error {
	n := len(src)
	if t.contested(n) {
		return t.contest("Allgather", func() error { return t.Allgather(dst, src) })
	}
	if t.board != nil && n <= swapMost {
		return t.swapBlocks(dst, src, 0, n)
	}
	if t.board != nil {
		blocks := equal(dst, n)
		return t.allgatherBlocks(&blocks, src)
	}
	if t.size <= 2 || t.perNode == 1 && n < longBlock || len(dst) <= t.limit(shortAllgather) || t.layered() && n <= shortBlock {
		return t.allgatherShort(dst, src)
	}
	if err := t.agreeAll(n, func() error { return t.allgatherShort(nil, nil) }); err != nil {
		return err
	}
	if !t.layered() {
		blocks := equal(dst, n)
		return t.allgatherBlocks(&blocks, src)
	}

	node, lane := t.node(), t.lane()
	blocks := Blocks{buf: dst[node.rank*n:], step: node.size * n, size: n}
	if err := lane.allgatherBlocks(&blocks, src); err != nil {
		return err
	}
	for i := range lane.size {
		blocks = equal(dst[i*node.size*n:][:node.size*n], n)
		if err := node.allgatherBlocks(&blocks, blocks.at(node.rank)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Team) allgatherShort(dst, src []byte) error {
	n := len(src)
	switch {
	case t.size == 2:
		other := 1 - t.rank
		err := t.exchange(dst[other*n:][:n], other, src, other)
		Copy(dst[t.rank*n:], src)
		return err
	case t.leaderless():
		Copy(dst[t.rank*n:], src)
		blocks := equal(dst, n)
		return t.allgatherBruck(&blocks)
	}
	node, lane := t.node(), t.lane()
	blocks := equal(dst, node.size*n)
	if err := node.gatherShort(blocks.at(lane.rank), src, 0); err != nil {
		return err
	}
	if node.rank == 0 {
		if err := lane.allgatherBruck(&blocks); err != nil {
			return err
		}
	}
	return node.bcastTree(dst, 0)
}

// Allgatherv is Allgather for blocks of any length, on which the ranks have just agreed
// by [Team.AllgatherCounts]. Their places in dst may differ from rank to rank.
func (t *Team) Allgatherv(dst *Blocks, src []byte) error {
	if dst.longest() <= t.riderRoom() {
		t.takeRiders(dst)
		return nil
	}
	if t.board != nil || dst.packed() || dst.longest() >= longBlock {
		return t.allgatherBlocks(dst, src)
	}
	defer t.restore(t.used)
	offsets, total := make([]int, t.size), 0
	for i, count := range dst.counts {
		offsets[i], total = total, total+count
	}
	packed := Varied(t.Scratch(total*dst.step), dst.step, dst.counts, offsets)
	if err := t.allgatherBlocks(&packed, src); err != nil {
		return err
	}
	for i := range t.size {
		Copy(dst.at(i), packed.at(i))
	}
	return nil
}

// allgatherBlocks puts each rank's own, which may be in place, into its block of
// every dst.
func (t *Team) allgatherBlocks(dst *Blocks, own []byte) error {
	switch {
	case t.board != nil:
		return t.allgatherDirect(dst, own)
	case dst.longest() >= longBlock || t.size == 2:
		return t.allgatherRing(dst, own)
	case dst.packed():
		Copy(dst.at(t.rank), own)
		return t.allgatherBruck(dst)
	}
	t.irecvEach(dst)
	t.isendEach(&Blocks{buf: own, size: len(own)})
	Copy(dst.at(t.rank), own)
	return t.wait(nil)
}

// allgatherRing passes each block on to the next rank, while it is still cached.
func (t *Team) allgatherRing(dst *Blocks, own []byte) error {
	out := own
	for d := 1; d < t.size; d++ {
		in := dst.at(t.ahead(-d))
		if err := t.exchange(in, t.ahead(-1), out, t.ahead(1)); err != nil {
			return err
		}
		out = in
	}
	Copy(dst.at(t.rank), own)
	return nil
}

// allgatherBruck is Bruck's algorithm, on packed blocks that are already in their
// final places: each rank holds a run of blocks from its own upwards, and doubles
// it. A run that wraps round takes two messages, which pairs avoid (recursive doubling).
func (t *Team) allgatherBruck(b *Blocks) error {
	for d := 1; d < t.size; d *= 2 {
		n, source, dest := min(d, t.size-d), t.ahead(d), t.ahead(-d)
		in, out := span{source, min(source+n, t.size)}, span{t.rank, min(t.rank+n, t.size)}
		if t.paired() {
			source, dest = t.rank^d, t.rank^d
			in, out = span{source &^ (d - 1), source&^(d-1) + d}, span{t.rank &^ (d - 1), t.rank&^(d-1) + d}
		}
		if err := t.exchange(b.run(in), source, b.run(out), dest); err != nil {
			return err
		}
		var inTail, outTail []byte
		if in.size() < n {
			inTail = b.run(span{0, n - in.size()})
		} else {
			source = nobody
		}
		if out.size() < n {
			outTail = b.run(span{0, n - out.size()})
		} else {
			dest = nobody
		}
		if err := t.exchange(inTail, source, outTail, dest); err != nil {
			return err
		}
	}
	return nil
}
