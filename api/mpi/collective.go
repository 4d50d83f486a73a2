package mpi

import "cmp"

var (
	kindBarrier   = kindOf("Barrier")
	kindBcast     = kindOf("Bcast")
	kindGather    = kindOf("Gather")
	kindScatter   = kindOf("Scatter")
	kindAllgather = kindOf("Allgather")
	kindAlltoall  = kindOf("Alltoall")
)

// Barrier returns once all ranks of c have called it.
func (c *Comm) Barrier() error {
	var d call
	describe[byte](&d, c, kindBarrier, 0, 0)
	return collect(c, &d, (*team).Barrier)
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	var d call
	describe[byte](&d, c, kindBarrier, 0, 0)
	return launch(c, &d, (*team).Barrier)
}

// Bcast copies root's buf to every other rank's, which has the same length.
func Bcast[T any](c *Comm, buf []T, root int) error {
	var d call
	describe[T](&d, c, kindBcast, root, len(buf))
	return collect(c, &d, func(t *team) error { return t.Bcast(bytesOf(buf), root) })
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	var d call
	describe[T](&d, c, kindBcast, root, len(buf))
	return launch(c, &d, func(t *team) error { return t.Bcast(bytesOf(buf), root) })
}

var kindBcastAlloc = kindOf("BcastAlloc")

// BcastAlloc is [Bcast] for a length that only root knows. It returns buf on root,
// and a new slice on the other ranks, which do not use their buf.
func BcastAlloc[T any](c *Comm, buf []T, root int) ([]T, error) {
	var d call
	describe[T](&d, c, kindBcastAlloc, root, 0)
	err := collect(c, &d, func(t *team) error {
		n, err := t.BcastCount(len(buf), root)
		if err != nil {
			return err
		}
		if d.uncounted = n; t.Rank() != root {
			buf = make([]T, n)
		}
		return t.Bcast(bytesOf(buf), root)
	})
	if err != nil {
		return nil, err
	}
	return buf, nil
}

// Gather puts every rank's src into root's dst, in rank order. Only root uses dst.
// Its src may be its own block of dst.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	var d call
	describeBlocks(&d, c, kindGather, root, c.Rank() == root, dst, src)
	return collect(c, &d, func(t *team) error { return t.Gather(bytesOf(dst), bytesOf(src), root) })
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	var d call
	describeBlocks(&d, c, kindGather, root, c.Rank() == root, dst, src)
	return launch(c, &d, func(t *team) error { return t.Gather(bytesOf(dst), bytesOf(src), root) })
}

// Scatter cuts root's src into one block per rank, and copies block i to the dst of
// rank i. Only root uses src. Its dst may be its own block of src.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	var d call
	describeBlocks(&d, c, kindScatter, root, c.Rank() == root, src, dst)
	return collect(c, &d, func(t *team) error { return t.Scatter(bytesOf(dst), bytesOf(src), root) })
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	var d call
	describeBlocks(&d, c, kindScatter, root, c.Rank() == root, src, dst)
	return launch(c, &d, func(t *team) error { return t.Scatter(bytesOf(dst), bytesOf(src), root) })
}

// Allgather puts every rank's src into every rank's dst, in rank order. src may
// be the caller's own block of dst.
func Allgather[T any](c *Comm, dst, src []T) error {
	var d call
	describeBlocks(&d, c, kindAllgather, 0, true, dst, src)
	return collect(c, &d, func(t *team) error { return t.Allgather(bytesOf(dst), bytesOf(src)) })
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	var d call
	describeBlocks(&d, c, kindAllgather, 0, true, dst, src)
	return launch(c, &d, func(t *team) error { return t.Allgather(bytesOf(dst), bytesOf(src)) })
}

// describeBlocks describes a collective between one block and, if the caller uses
// it, a buffer of all ranks' blocks.
func describeBlocks[T any](d *call, c *Comm, k *kind, root int, usesAll bool, all, one []T) {
	n := len(one)
	describe[T](d, c, k, root, n)
	switch {
	case d.bad != nil || !usesAll:
	case len(all) != c.Size()*n:
		d.refuse("%d elements are not %d blocks of %d", len(all), c.Size(), n)
	case clashes(all, one, all[c.Rank()*n:][:n]):
		d.bad = errOverlap
	}
}

// clashes reports whether one overlaps all, other than by being its part own.
func clashes[T any](all, one, own []T) bool {
	shared, _ := overlap(all, one)
	_, inPlace := overlap(own, one)
	return shared && !inPlace
}

// Alltoall cuts src and dst into one block per rank. It sends block i of src to
// rank i, and fills block i of dst from rank i. dst may be src.
func Alltoall[T any](c *Comm, dst, src []T) error {
	var d call
	describeAlltoall(&d, c, dst, src)
	return collect(c, &d, func(t *team) error { return t.Alltoall(bytesOf(dst), bytesOf(src)) })
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	var d call
	describeAlltoall(&d, c, dst, src)
	return launch(c, &d, func(t *team) error { return t.Alltoall(bytesOf(dst), bytesOf(src)) })
}

func describeAlltoall[T any](d *call, c *Comm, dst, src []T) {
	describe[T](d, c, kindAlltoall, 0, len(src)/max(c.Size(), 1))
	if d.uncounted = len(src) - d.count; len(dst) != len(src) || len(src) != d.count*c.Size() {
		d.refuse("dst has %d elements and src %d, not %d equal blocks each", len(dst), len(src), c.Size())
	} else if clashes(dst, src, dst) {
		d.bad = cmp.Or(d.bad, errOverlap)
	}
}
