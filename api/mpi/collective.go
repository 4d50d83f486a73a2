package mpi

import (
	"fmt"
)

// Barrier returns once all ranks of c have called it.
func (c *Comm) Barrier() error { return collect(c, "Barrier", nil, round[byte].barrier) }

// Bcast copies root's buf to every other rank's, which has the same length.
func Bcast[T any](c *Comm, buf []T, root int) error {
	var bad error
	if root < 0 || root >= c.Size() {
		bad = fmt.Errorf("%w: root %d is outside 0 to %d", ErrArgument, root, c.Size()-1)
	}
	return collect(c, "Bcast", bad, func(r round[T]) error { return r.bcast(buf, root) })
}

var errNilOp = fmt.Errorf("%w: the operator is nil", ErrArgument)

// Allreduce combines all ranks' src, element by element, into every rank's dst,
// which may be src. Operands combine in rank order, in a grouping that depends
// only on the number of ranks: every rank and every run gets the same bits.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	var bad error
	switch shared, same := overlap(dst, src); {
	case op == nil:
		bad = errNilOp
	case len(dst) != len(src):
		bad = fmt.Errorf("%w: dst has %d elements and src %d", ErrArgument, len(dst), len(src))
	case shared && !same:
		bad = errOverlap
	}
	return collect(c, "Allreduce", bad, func(r round[T]) error {
		// The last piece is short, so ranks that differ in length find out.
		piece := max(pieceSize/r.typ.Size, 1)
		spare := r.scratch(min(len(src), piece))
		for at := 0; ; at += piece {
			n := min(len(src)-at, piece)
			if err := r.allreduce(dst[at:at+n], src[at:at+n], spare[:n], op); err != nil || n < piece {
				return err
			}
		}
	})
}

// AllreduceOne is [Allreduce] for one value.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (result T, err error) {
	var bad error
	if op == nil {
		bad = errNilOp
	}
	err = collect(c, "AllreduceOne", bad, func(r round[T]) error {
		buf := r.scratch(2)
		buf[0] = v
		if err := r.allreduce(buf[:1], buf[:1], buf[1:], op); err != nil {
			return err
		}
		result = buf[0]
		return nil
	})
	return result, err
}

// Allgather puts every rank's src into every rank's dst, in rank order. src may
// be the caller's own block of dst.
func Allgather[T any](c *Comm, dst, src []T) error {
	var bad error
	var own []T
	if len(dst) != c.Size()*len(src) {
		bad = fmt.Errorf("%w: dst has %d elements, not %d blocks of %d", ErrArgument, len(dst), c.Size(), len(src))
	} else if c.exists() {
		own = dst[c.Rank()*len(src):][:len(src)]
	}
	_, inPlace := overlap(own, src)
	if shared, _ := overlap(dst, src); shared && !inPlace && bad == nil {
		bad = errOverlap
	}
	return collect(c, "Allgather", bad, func(r round[T]) error {
		if !inPlace {
			copyInPieces(bytesOf(own), bytesOf(src))
		}
		return r.allgather(dst)
	})
}

// Alltoall cuts src and dst into one block per rank. It sends block i of src to
// rank i, and fills block i of dst from rank i.
func Alltoall[T any](c *Comm, dst, src []T) error {
	var bad error
	if shared, _ := overlap(dst, src); shared {
		bad = errOverlap
	} else if len(dst) != len(src) || len(src)%max(c.Size(), 1) != 0 {
		bad = fmt.Errorf("%w: dst has %d elements and src %d, not %d equal blocks each",
			ErrArgument, len(dst), len(src), c.Size())
	}
	return collect(c, "Alltoall", bad, func(r round[T]) error { return r.alltoall(dst, src) })
}
