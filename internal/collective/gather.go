package collective

// Gather puts each rank's src into its block of root's dst.
func (t *Team) Gather(dst, src []byte, root int) error {
	if t.contested(len(src)) {
		return t.contest("Gather", func() error { return t.Gather(dst, src, root) })
	}
	if t.board != nil {
		blocks := equal(dst, len(src))
		return t.gatherDirect(&blocks, src, root)
	}
	if len(src) <= shortBlock || t.shallow() {
		return t.gatherShort(dst, src, root)
	}
	if err := t.agree(len(src), func() error { return t.gatherShort(nil, nil, root) }); err != nil {
		return err
	}
	blocks := equal(dst, len(src))
	return t.Gatherv(&blocks, src, root)
}

func (t *Team) gatherShort(dst, src []byte, root int) (err error) {
	n := len(src)
	s, parent := t.subtree(root)
	if parent != nobody {
		if s.size() == 1 {
			return t.send(src, parent)
		}
		defer t.restore(t.used)
		dst = t.Scratch(s.size() * n)
	}
	for child := range t.children(s) {
		if err = t.take(dst[(child.lo-s.lo)*n:(child.hi-s.lo)*n], child.lo); err != nil {
			break
		}
	}
	Copy(dst[(t.rank-s.lo)*n:], src)
	if err = t.wait(err); err != nil || parent == nobody {
		return err
	}
	return t.send(dst, parent)
}

// Scatter fills each rank's dst from its block of root's src.
func (t *Team) Scatter(dst, src []byte, root int) error {
	if t.contested(len(dst)) {
		return t.contest("Scatter", func() error { return t.Scatter(dst, src, root) })
	}
	if t.board != nil {
		return t.scatterDirect(dst, src, root)
	}
	if len(dst) <= shortBlock || t.shallow() {
		return t.scatterShort(dst, src, root)
	}
	if err := t.agree(len(dst), func() error { return t.scatterShort(nil, nil, root) }); err != nil {
		return err
	}
	blocks := equal(src, len(dst))
	return t.Scatterv(dst, &blocks, root)
}

func (t *Team) scatterShort(dst, src []byte, root int) error {
	n := len(dst)
	s, parent := t.subtree(root)
	if parent != nobody {
		if s.size() == 1 {
			return t.recv(dst, parent)
		}
		defer t.restore(t.used)
		src = t.Scratch(s.size() * n)
	}
	if err := t.scatterTree(src, s.lo, n, root); err != nil {
		return err
	}
	Copy(dst, src[(t.rank-s.lo)*n:][:n])
	return nil
}

// scatterTree passes blocks of n bytes down a tree. buf has room for those of the
// caller's subtree, and starts with that of rank first.
func (t *Team) scatterTree(buf []byte, first, n, root int) (err error) {
	s, parent := t.subtree(root)
	if parent != nobody {
		if err := t.recv(clip(buf, (s.lo-first)*n, s.size()*n), parent); err != nil {
			return err
		}
	}
	for child := range t.children(s) {
		if err = t.give(clip(buf, (child.lo-first)*n, child.size()*n), child.lo); err != nil {
			break
		}
	}
	return t.wait(err)
}
