package mpi

import "fmt"

var (
	kindReduce         = kindOf("Reduce")
	kindAllreduce      = kindOf("Allreduce")
	kindAllreduceOne   = &kind{"AllreduceOne", kindAllreduce.code}
	kindReduceScatter  = kindOf("ReduceScatter")
	kindReduceScatterv = kindOf("ReduceScatterv")
	kindScan           = kindOf("Scan")
	kindExscan         = kindOf("Exscan")
)

var errNilOp = fmt.Errorf("%w: the operator is nil", ErrArgument)

// onBytes applies op to the elements that the buffers hold.
func (op Op[T]) onBytes(dst, a, b []byte) {
	n := len(dst) / sizeOf[T]()
	op(view[T](dst, n), view[T](a, n), view[T](b, n))
}

// describeReduction describes a reduction of src into dst, if the caller uses that.
func describeReduction[T any](d *call, c *Comm, k *kind, root int, usesDst bool, dst, src []T, op Op[T]) {
	describe[T](d, c, k, root, len(src))
	switch {
	case d.bad != nil:
	case op == nil:
		d.bad = errNilOp
	case !usesDst:
	case len(dst) != len(src):
		d.refuse("dst has %d elements and src %d", len(dst), len(src))
	case clashes(dst, src, dst):
		d.bad = errOverlap
	}
}

// Allreduce combines all ranks' src, element by element, into every rank's dst,
// which may be src. Operands combine in rank order, in a grouping that depends only
// on the number of ranks and their hosts: every rank and every run gets the same bits.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	var d call
	describeReduction(&d, c, kindAllreduce, 0, true, dst, src, op)
	return collect(c, &d, func(t *team) error { return t.Allreduce(bytesOf(dst), bytesOf(src), op.onBytes) })
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var d call
	describeReduction(&d, c, kindAllreduce, 0, true, dst, src, op)
	return launch(c, &d, func(t *team) error { return t.Allreduce(bytesOf(dst), bytesOf(src), op.onBytes) })
}

// AllreduceOne is [Allreduce] for one value.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (result T, err error) {
	var d call
	describeReduction(&d, c, kindAllreduceOne, 0, false, nil, One(&v), op)
	err = collect(c, &d, func(t *team) error {
		buf := scratch[T](t, 1)
		buf[0] = v
		if err := t.Allreduce(bytesOf(buf), bytesOf(buf), op.onBytes); err != nil {
			return err
		}
		result = buf[0]
		return nil
	})
	return result, err
}

// scratch returns n elements that last until the collective ends.
func scratch[T any](t *team, n int) []T { return view[T](t.Scratch(n*sizeOf[T]()), n) }

// Reduce is [Allreduce] for a result that only root gets, with the same bits. Only
// root uses dst.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	var d call
	describeReduction(&d, c, kindReduce, root, c.Rank() == root, dst, src, op)
	return collect(c, &d, func(t *team) error { return t.Reduce(bytesOf(dst), bytesOf(src), op.onBytes, root) })
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	var d call
	describeReduction(&d, c, kindReduce, root, c.Rank() == root, dst, src, op)
	return launch(c, &d, func(t *team) error { return t.Reduce(bytesOf(dst), bytesOf(src), op.onBytes, root) })
}

// ReduceScatter is [Allreduce] for a result that is cut into one block per rank, with
// the same bits. Rank i gets block i in dst, which may be that block of src.
func ReduceScatter[T any](c *Comm, dst, src []T, op Op[T]) error {
	var d call
	describeReduceScatter(&d, c, dst, src, op)
	return collect(c, &d, func(t *team) error { return t.ReduceScatter(bytesOf(dst), bytesOf(src), op.onBytes) })
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var d call
	describeReduceScatter(&d, c, dst, src, op)
	return launch(c, &d, func(t *team) error { return t.ReduceScatter(bytesOf(dst), bytesOf(src), op.onBytes) })
}

func describeReduceScatter[T any](d *call, c *Comm, dst, src []T, op Op[T]) {
	describeBlocks(d, c, kindReduceScatter, 0, true, src, dst)
	if d.uncounted = len(src) - d.count; d.bad == nil && op == nil {
		d.bad = errNilOp
	}
}

// ReduceScatterv is [ReduceScatter] for blocks of any length: each is as long as
// its rank's dst, and together they make up src.
func ReduceScatterv[T any](c *Comm, dst, src []T, op Op[T]) error {
	var d call
	describeReduction(&d, c, kindReduceScatterv, 0, false, dst, src, op)
	return collect(c, &d, func(t *team) error { return reduceScatterv(t, dst, src, op) })
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var d call
	describeReduction(&d, c, kindReduceScatterv, 0, false, dst, src, op)
	return launch(c, &d, func(t *team) error { return reduceScatterv(t, dst, src, op) })
}

func reduceScatterv[T any](t *team, dst, src []T, op Op[T]) error {
	counts, err := allCounts(t, len(dst), nil)
	if err != nil {
		return err
	}
	offsets := scratch[int](t, len(counts))
	if total := pack(offsets, counts); total != len(src) {
		return fmt.Errorf("%w on a length: src has %d elements, and all ranks' dst %d", ErrMismatch, len(src), total)
	}
	if clashes(src, dst, src[offsets[t.Rank()]:][:len(dst)]) {
		return errOverlap
	}
	blocks := varied(t, &Blocks[T]{src, counts, offsets})
	return t.ReduceScatterv(bytesOf(dst), &blocks, op.onBytes)
}

// Scan combines the src of ranks 0 to i, in order, into the dst of rank i, which
// may be src. The grouping depends only on the number of ranks and the length.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	var d call
	describeReduction(&d, c, kindScan, 0, true, dst, src, op)
	return collect(c, &d, func(t *team) error { return t.Scan(bytesOf(dst), bytesOf(src), op.onBytes, true) })
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var d call
	describeReduction(&d, c, kindScan, 0, true, dst, src, op)
	return launch(c, &d, func(t *team) error { return t.Scan(bytesOf(dst), bytesOf(src), op.onBytes, true) })
}

// Exscan is [Scan] over ranks 0 to i-1. Rank 0 does not use dst.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	var d call
	describeReduction(&d, c, kindExscan, 0, c.Rank() > 0, dst, src, op)
	return collect(c, &d, func(t *team) error { return t.Scan(bytesOf(dst), bytesOf(src), op.onBytes, false) })
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var d call
	describeReduction(&d, c, kindExscan, 0, c.Rank() > 0, dst, src, op)
	return launch(c, &d, func(t *team) error { return t.Scan(bytesOf(dst), bytesOf(src), op.onBytes, false) })
}
