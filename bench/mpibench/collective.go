package main

import (
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

// collective times step, verifies its result and reports microseconds.
func (b *bench) collective(step func(i int) error, verify func() error) error {
	seconds, _, err := b.measure(step)
	if err != nil {
		return err
	}
	if err := verify(); err != nil {
		return err
	}
	return b.report(seconds*1e6, "us")
}

func barrier(b *bench) error {
	b.words = 0
	return b.collective(func(int) error { return b.world.Barrier() }, func() error { return nil })
}

func bcast(b *bench) error {
	src, buf, err := b.buffers(0, b.words, b.words)
	if err != nil {
		return err
	}
	if b.rank == 0 {
		buf = src
	}
	return b.collective(
		func(i int) error { return mpi.Bcast(b.world, buf, i%b.ranks) },
		func() error { return check(buf, 0, 0) })
}

// reduction times a step that leaves in dst the sums over some first ranks, of src
// from a word on. With no ranks, dst is not checked.
func (b *bench) reduction(srcWords, ranks, from int, step func(dst, src []float64, root int) error) error {
	src, dst, err := b.buffers(b.rank, srcWords, b.words)
	if err != nil {
		return err
	}
	return b.collective(
		func(i int) error { return step(dst, src, i%b.ranks) },
		func() error {
			return checkSums(dst[:min(ranks, 1)*len(dst)], func(i int) float64 {
				return (pattern(0, from+i) + pattern(ranks-1, from+i)) * float64(ranks) / 2
			})
		})
}

func allreduce(b *bench) error {
	return b.reduction(b.words, b.ranks, 0, func(dst, src []float64, _ int) error {
		return mpi.Allreduce(b.world, dst, src, mpi.Sum)
	})
}

func reduce(b *bench) error {
	ranks := b.ranks
	if b.rank != 0 { // Only the first is sure to have been root.
		ranks = 0
	}
	return b.reduction(b.words, ranks, 0, func(dst, src []float64, root int) error {
		return mpi.Reduce(b.world, dst, src, mpi.Sum, root)
	})
}

func scan(b *bench) error {
	return b.reduction(b.words, b.rank+1, 0, func(dst, src []float64, _ int) error {
		return mpi.Scan(b.world, dst, src, mpi.Sum)
	})
}

func reduceScatter(b *bench) error {
	return b.reduction(b.ranks*b.words, b.ranks, b.rank*b.words, func(dst, src []float64, _ int) error {
		return mpi.ReduceScatter(b.world, dst, src, mpi.Sum)
	})
}

func checkSums(sums []float64, want func(i int) float64) error {
	for i, got := range sums {
		if got != want(i) {
			return fmt.Errorf("wrong sum: word %d is %g, want %g", i, got, want(i))
		}
	}
	return nil
}

func allgather(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.words, b.ranks*b.words)
	if err != nil {
		return err
	}
	return b.collective(
		func(int) error { return mpi.Allgather(b.world, dst, src) },
		func() error { return b.checkBlocks(dst, 0) })
}

func gather(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.words, b.ranks*b.words)
	if err != nil {
		return err
	}
	return b.collective(
		func(i int) error { return mpi.Gather(b.world, dst, src, i%b.ranks) },
		func() error {
			if b.rank != 0 {
				return nil
			}
			return b.checkBlocks(dst, 0)
		})
}

func scatter(b *bench) error {
	src, dst, err := b.buffers(0, b.ranks*b.words, b.words)
	if err != nil {
		return err
	}
	return b.collective(
		func(i int) error { return mpi.Scatter(b.world, dst, src, i%b.ranks) },
		func() error { return check(dst, 0, b.rank*b.words) })
}

func alltoall(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.ranks*b.words, b.ranks*b.words)
	if err != nil {
		return err
	}
	return b.collective(
		func(int) error { return mpi.Alltoall(b.world, dst, src) },
		func() error { return b.checkBlocks(dst, b.rank*b.words) })
}

// checkBlocks verifies that dst holds each rank's pattern, starting at word from.
func (b *bench) checkBlocks(dst []float64, from int) error {
	for rank := range b.ranks {
		if err := check(slot(dst, rank, b.words), rank, from); err != nil {
			return fmt.Errorf("block %d: %w", rank, err)
		}
	}
	return nil
}

func dup(b *bench) error { return b.construct(b.world.Dup, b.rank) }

func split(b *bench) error {
	create := func() (*mpi.Comm, error) { return b.world.Split(b.rank%2, b.ranks-b.rank) }
	return b.construct(create, (b.ranks-1-b.rank)/2)
}

// construct times creating and freeing a communicator.
func (b *bench) construct(create func() (*mpi.Comm, error), wantRank int) error {
	b.words = 0
	var rank int
	step := func(int) error {
		c, err := create()
		if err != nil {
			return err
		}
		rank = c.Rank()
		return c.Free()
	}
	return b.collective(step, func() error {
		if rank != wantRank {
			return fmt.Errorf("wrong rank: %d, want %d", rank, wantRank)
		}
		return nil
	})
}
