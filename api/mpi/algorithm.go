package mpi

import "math/bits"

// ahead returns the rank at a distance, which may be negative, round the ring.
func (r round[T]) ahead(distance int) int { return (r.rank + distance + r.size) % r.size }

// barrier is the dissemination algorithm.
func (r round[T]) barrier() error {
	for d := 1; d < r.size; d *= 2 {
		if err := r.exchange(nil, r.ahead(-d), nil, r.ahead(d)); err != nil {
			return err
		}
	}
	return nil
}

// bcast follows a binomial tree.
func (r round[T]) bcast(buf []T, root int) error {
	place := r.ahead(-root)
	span := 1 << bits.Len(uint(r.size-1))
	if place != 0 {
		span = place & -place
		if err := r.recv(buf, r.ahead(-span)); err != nil {
			return err
		}
	}
	for d := span / 2; d > 0; d /= 2 {
		if place+d >= r.size {
			continue
		}
		if err := r.send(buf, r.ahead(d)); err != nil {
			return err
		}
	}
	return nil
}

// allreduce is recursive doubling. The first ranks pair up until a power of two
// is left, so every partial result covers consecutive ranks.
func (r round[T]) allreduce(dst, src, spare []T, op Op[T]) error {
	players := 1 << (bits.Len(uint(r.size)) - 1)
	pairs := r.size - players
	paired := r.rank < 2*pairs
	if paired && r.rank%2 == 1 {
		if err := r.send(src, r.rank-1); err != nil {
			return err
		}
		return r.recv(dst, r.rank-1)
	}

	seat := r.rank - pairs
	if paired {
		if err := r.recv(spare, r.rank+1); err != nil {
			return err
		}
		op(dst, src, spare)
		seat, src = r.rank/2, dst
	}
	for d := 1; d < players; d *= 2 {
		partner := (seat ^ d) + min(seat^d, pairs)
		if err := r.exchange(spare, partner, src, partner); err != nil {
			return err
		}
		if partner < r.rank {
			op(dst, spare, src)
		} else {
			op(dst, src, spare)
		}
		src = dst
	}
	if r.size == 1 {
		copy(dst, src)
	}
	if paired {
		return r.send(dst, r.rank+1)
	}
	return nil
}

// allgather is Bruck's algorithm, with each block already in its final place:
// each rank holds a run of blocks from its own upwards, and doubles it. A run
// that wraps round the end of buf takes two messages.
func (r round[T]) allgather(buf []T) error {
	block := len(buf) / r.size
	run := func(first, n int) (head, tail []T) {
		wrapped := max(first+n-r.size, 0)
		return buf[first*block : (first+n-wrapped)*block], buf[:wrapped*block]
	}
	for d := 1; d < r.size; d *= 2 {
		n, source, dest := min(d, r.size-d), r.ahead(d), r.ahead(-d)
		in, inTail := run(source, n)
		out, outTail := run(r.rank, n)
		if err := r.exchange(in, source, out, dest); err != nil {
			return err
		}
		if len(inTail) == 0 {
			source = ProcNull
		}
		if len(outTail) == 0 {
			dest = ProcNull
		}
		if source == ProcNull && dest == ProcNull {
			continue
		}
		if err := r.exchange(inTail, source, outTail, dest); err != nil {
			return err
		}
	}
	return nil
}

// alltoall exchanges with one pair of ranks at a time.
func (r round[T]) alltoall(dst, src []T) error {
	n := len(src) / r.size
	copyInPieces(bytesOf(dst[r.rank*n:][:n]), bytesOf(src[r.rank*n:][:n]))
	for d := 1; d < r.size; d++ {
		source, dest := r.ahead(-d), r.ahead(d)
		if err := r.exchange(dst[source*n:][:n], source, src[dest*n:][:n], dest); err != nil {
			return err
		}
	}
	return nil
}
