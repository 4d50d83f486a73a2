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

// A form holds the ways to call a collective with a root, be that used or not.
type form struct {
	call  func(root int) error
	start func(root int) mpi.Request
}

// play times the way that the options choose, with a root that rotates.
func (b *bench) play(f form, verify func() error) error {
	return b.collective(func(i int) error {
		if !b.nonblocking {
			return f.call(i % b.ranks)
		}
		_, err := f.start(i % b.ranks).Wait()
		return err
	}, verify)
}

// either returns the form that the options choose.
func (b *bench) either(fixed, varied form) form {
	if b.varied {
		return varied
	}
	return fixed
}

// blocks describes the equal blocks of buf to a variable-count form.
func (b *bench) blocks(buf []float64) *mpi.Blocks[float64] {
	blocks := &mpi.Blocks[float64]{Data: buf}
	for rank := range b.ranks {
		blocks.Counts, blocks.Offsets = append(blocks.Counts, b.words), append(blocks.Offsets, rank*b.words)
	}
	return blocks
}

func barrier(b *bench) error {
	b.words = 0
	return b.play(form{
		func(int) error { return b.world.Barrier() },
		func(int) mpi.Request { return b.world.Ibarrier() },
	}, func() error { return nil })
}

func bcast(b *bench) error {
	src, buf, err := b.buffers(0, b.words, b.words)
	if err != nil {
		return err
	}
	if b.rank == 0 {
		buf = src
	}
	return b.play(form{
		func(root int) error { return mpi.Bcast(b.world, buf, root) },
		func(root int) mpi.Request { return mpi.Ibcast(b.world, buf, root) },
	}, func() error { return check(buf, 0, 0) })
}

// reduction times a form that leaves in dst the sums over some first ranks, of src
// from a word on. With no ranks, dst is not checked.
func (b *bench) reduction(srcWords, ranks, from int, on func(dst, src []float64) form) error {
	src, dst, err := b.buffers(b.rank, srcWords, b.words)
	if err != nil {
		return err
	}
	return b.play(on(dst, src), func() error {
		return checkSums(dst[:min(ranks, 1)*len(dst)], func(i int) float64 {
			return (pattern(0, from+i) + pattern(ranks-1, from+i)) * float64(ranks) / 2
		})
	})
}

func allreduce(b *bench) error {
	return b.reduction(b.words, b.ranks, 0, func(dst, src []float64) form {
		return form{
			func(int) error { return mpi.Allreduce(b.world, dst, src, mpi.Sum) },
			func(int) mpi.Request { return mpi.Iallreduce(b.world, dst, src, mpi.Sum) },
		}
	})
}

func reduce(b *bench) error {
	ranks := b.ranks
	if b.rank != 0 { // Only the first is sure to have been root.
		ranks = 0
	}
	return b.reduction(b.words, ranks, 0, func(dst, src []float64) form {
		return form{
			func(root int) error { return mpi.Reduce(b.world, dst, src, mpi.Sum, root) },
			func(root int) mpi.Request { return mpi.Ireduce(b.world, dst, src, mpi.Sum, root) },
		}
	})
}

func scan(b *bench) error {
	return b.reduction(b.words, b.rank+1, 0, func(dst, src []float64) form {
		return form{
			func(int) error { return mpi.Scan(b.world, dst, src, mpi.Sum) },
			func(int) mpi.Request { return mpi.Iscan(b.world, dst, src, mpi.Sum) },
		}
	})
}

func reduceScatter(b *bench) error {
	return b.reduction(b.ranks*b.words, b.ranks, b.rank*b.words, func(dst, src []float64) form {
		return b.either(form{
			func(int) error { return mpi.ReduceScatter(b.world, dst, src, mpi.Sum) },
			func(int) mpi.Request { return mpi.IreduceScatter(b.world, dst, src, mpi.Sum) },
		}, form{
			func(int) error { return mpi.ReduceScatterv(b.world, dst, src, mpi.Sum) },
			func(int) mpi.Request { return mpi.IreduceScatterv(b.world, dst, src, mpi.Sum) },
		})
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
	all := b.blocks(dst)
	return b.play(b.either(form{
		func(int) error { return mpi.Allgather(b.world, dst, src) },
		func(int) mpi.Request { return mpi.Iallgather(b.world, dst, src) },
	}, form{
		func(int) error { return mpi.Allgatherv(b.world, all, src) },
		func(int) mpi.Request { return mpi.Iallgatherv(b.world, all, src) },
	}), func() error { return b.checkBlocks(dst, 0) })
}

func gather(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.words, b.ranks*b.words)
	if err != nil {
		return err
	}
	all := b.blocks(dst)
	return b.play(b.either(form{
		func(root int) error { return mpi.Gather(b.world, dst, src, root) },
		func(root int) mpi.Request { return mpi.Igather(b.world, dst, src, root) },
	}, form{
		func(root int) error { return mpi.Gatherv(b.world, all, src, root) },
		func(root int) mpi.Request { return mpi.Igatherv(b.world, all, src, root) },
	}), func() error {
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
	all := b.blocks(src)
	return b.play(b.either(form{
		func(root int) error { return mpi.Scatter(b.world, dst, src, root) },
		func(root int) mpi.Request { return mpi.Iscatter(b.world, dst, src, root) },
	}, form{
		func(root int) error { return mpi.Scatterv(b.world, dst, all, root) },
		func(root int) mpi.Request { return mpi.Iscatterv(b.world, dst, all, root) },
	}), func() error { return check(dst, 0, b.rank*b.words) })
}

func alltoall(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.ranks*b.words, b.ranks*b.words)
	if err != nil {
		return err
	}
	in, out := b.blocks(dst), b.blocks(src)
	return b.play(b.either(form{
		func(int) error { return mpi.Alltoall(b.world, dst, src) },
		func(int) mpi.Request { return mpi.Ialltoall(b.world, dst, src) },
	}, form{
		func(int) error { return mpi.Alltoallv(b.world, in, out) },
		func(int) mpi.Request { return mpi.Ialltoallv(b.world, in, out) },
	}), func() error { return b.checkBlocks(dst, b.rank*b.words) })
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
