package mpi

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/collective"
)

var (
	kindGatherv    = kindOf("Gatherv")
	kindScatterv   = kindOf("Scatterv")
	kindAllgatherv = kindOf("Allgatherv")
	kindAlltoallv  = kindOf("Alltoallv")
)

// Gatherv is [Gather] for blocks of any length.
func Gatherv[T any](c *Comm, dst *Blocks[T], src []T, root int) error {
	var d call
	describeGatherv(&d, c, kindGatherv, root, c.Rank() == root, dst, src)
	return collect(c, &d, func(t *team) error { return gatherv(t, dst, src, root) })
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst *Blocks[T], src []T, root int) Request {
	var d call
	describeGatherv(&d, c, kindGatherv, root, c.Rank() == root, dst, src)
	return launch(c, &d, func(t *team) error { return gatherv(t, dst, src, root) })
}

func describeGatherv[T any](d *call, c *Comm, k *kind, root int, usesDst bool, dst *Blocks[T], src []T) {
	describe[T](d, c, k, root, 0)
	if d.uncounted = len(src); usesDst {
		dst.checkDestination(d, c, src, src)
	}
}

func gatherv[T any](t *team, dst *Blocks[T], src []T, root int) (err error) {
	var blocks collective.Blocks
	if t.Rank() == root {
		if blocks, err = arriving(t, dst, len(src), true); err != nil {
			return err
		}
	}
	return t.Gatherv(&blocks, bytesOf(src), root)
}

// arriving returns dst, laid out for the messages under way unless it has counts. only says
// that no other rank receives.
func arriving[T any](t *team, dst *Blocks[T], own int, only bool) (_ collective.Blocks, err error) {
	if dst.Counts == nil {
		counts := make([]int, t.Size())
		for rank := range counts {
			if rank == t.Rank() {
				counts[rank] = own
			} else if counts[rank], err = t.Count(rank, only); err != nil {
				return collective.Blocks{}, err
			}
		}
		dst.lay(counts)
	}
	return varied(t, dst), nil
}

// Scatterv is [Scatter] for blocks of any length.
func Scatterv[T any](c *Comm, dst []T, src *Blocks[T], root int) error {
	var d call
	describeScatterv(&d, c, dst, src, root)
	return collect(c, &d, func(t *team) error { return scatterv(t, dst, src, root) })
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst []T, src *Blocks[T], root int) Request {
	var d call
	describeScatterv(&d, c, dst, src, root)
	return launch(c, &d, func(t *team) error { return scatterv(t, dst, src, root) })
}

// ScattervAlloc is [Scatterv] into a new slice, whose length only root need know.
func ScattervAlloc[T any](c *Comm, src *Blocks[T], root int) (dst []T, err error) {
	var d call
	describe[T](&d, c, kindScatterv, root, 0)
	if c.Rank() == root {
		src.checkSource(&d, c.Size())
	}
	err = collect(c, &d, func(t *team) (err error) {
		var n int
		if t.Rank() == root {
			n = src.Counts[root]
		} else if n, err = t.Count(root, false); err != nil {
			return err
		}
		dst, d.uncounted = make([]T, n), n
		return scatterv(t, dst, src, root)
	})
	if err != nil {
		return nil, err
	}
	return dst, nil
}

func describeScatterv[T any](d *call, c *Comm, dst []T, src *Blocks[T], root int) {
	describe[T](d, c, kindScatterv, root, 0)
	if d.uncounted = len(dst); c.Rank() == root && src.checkSource(d, c.Size()) {
		src.checkOwn(d, root, dst)
	}
}

func scatterv[T any](t *team, dst []T, src *Blocks[T], root int) error {
	var blocks collective.Blocks
	if t.Rank() == root {
		blocks = varied(t, src)
	}
	return t.Scatterv(bytesOf(dst), &blocks, root)
}

// Allgatherv is [Allgather] for blocks of any length.
func Allgatherv[T any](c *Comm, dst *Blocks[T], src []T) error {
	var d call
	describeGatherv(&d, c, kindAllgatherv, 0, true, dst, src)
	return collect(c, &d, func(t *team) error { return allgatherv(t, dst, src) })
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst *Blocks[T], src []T) Request {
	var d call
	describeGatherv(&d, c, kindAllgatherv, 0, true, dst, src)
	return launch(c, &d, func(t *team) error { return allgatherv(t, dst, src) })
}

func allgatherv[T any](t *team, dst *Blocks[T], src []T) error {
	counts, err := allCounts(t, len(src), bytesOf(src))
	if err != nil {
		return err
	}
	if dst.Counts == nil {
		dst.lay(slices.Clone(counts))
	}
	for rank, n := range counts {
		if n != dst.Counts[rank] {
			return fmt.Errorf("%w on a length: rank %d has %d elements where %d are due", ErrMismatch, rank, n, dst.Counts[rank])
		}
	}
	blocks := varied(t, dst)
	return t.Allgatherv(&blocks, bytesOf(src))
}

// allCounts returns every rank's n, for the length of the collective. For next, see
// [collective.Team.AllgatherCounts].
func allCounts(t *team, n int, next []byte) ([]int, error) {
	counts := scratch[int](t, t.Size())
	own := counts[t.Rank():][:1]
	own[0] = n
	return counts, t.AllgatherCounts(bytesOf(counts), bytesOf(own), next)
}

// Alltoallv is [Alltoall] for blocks of any length. dst may be src, which takes a
// temporary copy of it.
func Alltoallv[T any](c *Comm, dst, src *Blocks[T]) error {
	var d call
	describeAlltoallv(&d, c, dst, src)
	return collect(c, &d, func(t *team) error { return alltoallv(t, dst, src) })
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst, src *Blocks[T]) Request {
	var d call
	describeAlltoallv(&d, c, dst, src)
	return launch(c, &d, func(t *team) error { return alltoallv(t, dst, src) })
}

func describeAlltoallv[T any](d *call, c *Comm, dst, src *Blocks[T]) {
	describe[T](d, c, kindAlltoallv, 0, 0)
	if !src.checkSource(d, c.Size()) {
		return
	}
	for _, n := range src.Counts {
		d.uncounted += n
	}
	if dst.checkDestination(d, c, src.Block(c.Rank()), src.Data); d.bad != nil || dst == src {
		return
	}
	if shared, _ := overlap(dst.Data, src.Data); shared {
		d.bad = errOverlap
	}
}

func alltoallv[T any](t *team, dst, src *Blocks[T]) error {
	from := *src
	if dst == src {
		from.Data = scratch[T](t, len(src.Data))
		collective.Copy(bytesOf(from.Data), bytesOf(src.Data))
	}
	out := varied(t, &from)
	if dst.Counts == nil {
		return t.AlltoallvInto(func() (collective.Blocks, error) { return arriving(t, dst, src.Counts[t.Rank()], false) }, &out)
	}
	in := varied(t, dst)
	return t.Alltoallv(&in, &out)
}
