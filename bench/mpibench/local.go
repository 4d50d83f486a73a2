package main

import (
	"cmp"

	"github.com/gompi/gompi/api/mpi"
)

func reduceLocal(b *bench) error {
	b.words = cmp.Or(b.n, 10)
	src, dst, err := b.buffers(b.rank, b.words, b.words)
	if err != nil {
		return err
	}
	seconds, steps, err := b.measure(func(int) error {
		mpi.Sum(dst, src, dst)
		return nil
	})
	if err != nil {
		return err
	}
	if err := checkSums(dst, func(i int) float64 { return float64(steps) * src[i] }); err != nil {
		return err
	}
	return b.report(seconds*1e9, "ns")
}
