package main

import (
	"cmp"
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

func attr(b *bench) error {
	const count = 1000
	keys, values, targets := make([]*mpi.Key[*int], count), make([]*int, count), make([]int, count)
	for i := range keys {
		keys[i] = mpi.NewKey[*int](nil, nil)
		if err := keys[i].Set(b.world, &targets[i]); err != nil {
			return err
		}
	}
	seconds, _, err := b.measure(func(int) error {
		for i, key := range keys {
			values[i], _ = key.Get(b.world)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, v := range values {
		if v != &targets[i] {
			return fmt.Errorf("wrong attribute for key %d", i)
		}
	}
	b.words = 0
	return b.report(seconds/count*1e9, "ns")
}

func typedCopy(b *bench) error {
	rows, cols := cmp.Or(b.rows, 20), cmp.Or(b.cols, 100)
	b.words = rows * cols
	src, dst, err := b.buffers(b.rank, b.words, b.words)
	if err != nil {
		return err
	}
	to, columns := mpi.Contiguous(dst), mpi.Strided(src, rows, 1, cols).Repeat(cols, 1)
	seconds, _, err := b.measure(func(int) error { return mpi.Copy(to, columns) })
	for i := 0; err == nil && i < len(dst); i++ {
		err = check(dst[i:i+1], b.rank, i%rows*cols+i/rows)
	}
	if err != nil {
		return err
	}
	return b.report(seconds*1e6, "us")
}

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
