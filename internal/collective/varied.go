package collective

// Gatherv is Gather for blocks of any length. Only root uses dst.
func (t *Team) Gatherv(dst *Blocks, src []byte, root int) error {
	switch {
	case t.rank == root:
		return t.wait(t.takeEach(dst, src, true))
	case t.board != nil:
		return t.wait(t.offer(&Blocks{buf: src, size: len(src)}, span{root, root + 1}))
	}
	return t.send(src, root)
}

// Scatterv is Scatter for blocks of any length. Only root uses src.
func (t *Team) Scatterv(dst []byte, src *Blocks, root int) error {
	switch {
	case t.rank == root:
		err := t.giveEach(src)
		Copy(dst, src.at(root))
		return t.wait(err)
	case t.board != nil:
		return t.wait(t.accept(dst, root, false))
	}
	return t.recv(dst, root)
}

// Alltoallv is Alltoall for blocks of any length, which must not overlap.
func (t *Team) Alltoallv(dst, src *Blocks) error {
	if t.board != nil {
		return t.AlltoallvInto(func() (Blocks, error) { return *dst, nil }, src)
	}
	t.irecvEach(dst)
	t.isendEach(src)
	Copy(dst.at(t.rank), src.at(t.rank))
	return t.wait(nil)
}

// AlltoallvInto is Alltoallv for a rank that does not know what it will receive.
// Once its blocks are under way, it gets dst from place, which may call Count.
func (t *Team) AlltoallvInto(place func() (Blocks, error), src *Blocks) error {
	err := t.giveEach(src)
	if err == nil && t.board != nil {
		err = t.readAll()
	}
	if err != nil {
		return t.wait(err)
	}
	dst, err := place()
	if err == nil {
		err = t.takeEach(&dst, src.at(t.rank), false)
	}
	return t.wait(err)
}

// Count returns the number of elements that source has for the caller in a Gatherv, as
// the only receiver, or in a Scatterv or Alltoallv.
func (t *Team) Count(source int, only bool) (int, error) {
	if t.board != nil {
		e, err := t.offered(source, only)
		return e.length / t.unit, err
	}
	n, err := t.probe(source)
	return n / t.unit, err
}

// giveEach starts to give each other rank its block.
func (t *Team) giveEach(src *Blocks) error {
	if t.board != nil {
		return t.offer(src, span{0, t.size})
	}
	t.isendEach(src)
	return nil
}

// takeEach starts to take the block of each other rank, and copies the caller's own.
func (t *Team) takeEach(dst *Blocks, own []byte, only bool) error {
	if t.board == nil {
		t.irecvEach(dst)
	}
	for d := 1; t.board != nil && d < t.size; d++ {
		if err := t.accept(dst.at(t.ahead(-d)), t.ahead(-d), only); err != nil {
			return err
		}
	}
	Copy(dst.at(t.rank), own)
	return nil
}

// irecvEach starts to receive the block of each other rank.
func (t *Team) irecvEach(dst *Blocks) {
	for d := 1; d < t.size; d++ {
		source := t.ahead(-d)
		t.irecv(dst.at(source), source)
	}
}

// isendEach starts to send each other rank its block.
func (t *Team) isendEach(src *Blocks) {
	for d := 1; d < t.size; d++ {
		dest := t.ahead(d)
		t.isend(src.at(dest), dest)
	}
}
