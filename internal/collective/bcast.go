package collective

import "encoding/binary"

// Barrier returns once all ranks have called it.
func (t *Team) Barrier() error {
	if t.board != nil {
		return t.swap(nil)
	}
	if !t.leaderless() {
		return t.allreduceShort(nil, nil, nil)
	}
	for d := 1; d < t.size; d *= 2 { // Dissemination.
		if err := t.exchange(nil, t.ahead(-d), nil, t.ahead(d)); err != nil {
			return err
		}
	}
	return nil
}

// Bcast copies root's buf to all ranks.
func (t *Team) Bcast(buf []byte, root int) error {
	if t.contested(len(buf)) {
		return t.contest("Bcast", func() error { return t.Bcast(buf, root) })
	}
	if t.board != nil {
		return t.bcastDirect(buf, root)
	}
	if t.local() {
		binomial := t.binomial()
		return binomial.bcastTree(buf, root)
	}
	if len(buf) <= t.limit(shortBcast) || t.size <= 2 {
		return t.bcastTree(buf, root)
	}
	if err := t.agree(len(buf), func() error { return t.bcastTree(nil, root) }); err != nil {
		return err
	}
	if !t.layered() {
		blocks := t.share(buf)
		if err := t.scatterTree(buf, 0, blocks.step, root); err != nil {
			return err
		}
		return t.allgatherBlocks(&blocks, blocks.at(t.rank))
	}

	node, lane := t.node(), t.lane()
	blocks := node.share(buf)
	if lane.rank == root/t.perNode {
		if err := node.scatterTree(buf, 0, blocks.step, root%t.perNode); err != nil {
			return err
		}
	}
	if err := lane.Bcast(blocks.at(node.rank), root/t.perNode); err != nil {
		return err
	}
	return node.allgatherBlocks(&blocks, blocks.at(node.rank))
}

func (t *Team) bcastTree(buf []byte, root int) (err error) {
	s, parent := t.subtree(root)
	if parent != nobody {
		if err := t.recv(buf, parent); err != nil {
			return err
		}
	}
	for child := range t.children(s) {
		if err = t.give(buf, child.lo); err != nil {
			break
		}
	}
	return t.wait(err)
}

// BcastCount returns root's n. Another operation may follow in the round.
func (t *Team) BcastCount(n, root int) (int, error) {
	buf := t.Scratch(8)
	binary.LittleEndian.PutUint64(buf, uint64(n))
	err := t.bcastTree(buf, root)
	return int(binary.LittleEndian.Uint64(buf)), err
}

// BcastAmong copies the short buf of ranks[0] to the other listed ranks, of which the
// caller is ranks[own]. Only they take part.
func (t *Team) BcastAmong(buf []byte, ranks []int, own int) error {
	listed := Team{Round: t.Round, rank: own, size: len(ranks), perNode: 1}
	s, parent := listed.subtree(0)
	if parent != nobody {
		if err := t.recv(buf, ranks[parent]); err != nil {
			return err
		}
	}
	for child := range listed.children(s) {
		if err := t.send(buf, ranks[child.lo]); err != nil {
			return err
		}
	}
	return nil
}
