package main

import (
	"cmp"
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

// maxPortableTag is the largest tag that every MPI library must take.
const maxPortableTag = 32767

// match sends n messages in the reverse order of their receives. Message i has
// tag i, and signals have tag n.
func match(b *bench) error {
	n := cmp.Or(b.n, 100)
	if n > maxPortableTag {
		return fmt.Errorf("n exceeds the portable tag range, %d", maxPortableTag)
	}
	src, dst, err := b.buffers(b.rank, n*b.words, n*b.words)
	if err != nil {
		return err
	}
	c, words, reqs := b.world, b.words, make([]mpi.Request, n)

	send := func(int) error {
		if !b.unexpected {
			if err := await(c, 1, n); err != nil {
				return err
			}
		}
		for i := n - 1; i >= 0; i-- {
			reqs[i] = mpi.Isend(c, slot(src, i, words), 1, i)
		}
		if b.unexpected {
			if err := notify(c, 1, n); err != nil {
				return err
			}
			if err := await(c, 1, n); err != nil {
				return err
			}
		}
		return mpi.WaitAll(reqs...)
	}
	receive := func(int) error {
		if b.unexpected {
			if err := await(c, 0, n); err != nil {
				return err
			}
		}
		for i := range reqs {
			reqs[i] = mpi.Irecv(c, slot(dst, i, words), 0, i)
		}
		if err := notify(c, 0, n); err != nil {
			return err
		}
		return mpi.WaitAll(reqs...)
	}

	step := send
	if b.rank == 1 {
		step = receive
	}
	seconds, _, err := b.measure(step)
	if err != nil {
		return err
	}
	if b.rank == 1 {
		return check(dst, 0, 0)
	}
	return b.report(seconds/float64(n)*1e9, "ns")
}
