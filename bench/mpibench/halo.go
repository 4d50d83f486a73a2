package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// The parts of a step that halo can report.
const (
	partAll = iota
	partComputation
	partCommunication
)

// halo is a Jacobi iteration on strips of a periodic grid, with a ghost row on each side.
func halo(b *bench) error {
	rows, cols := cmp.Or(b.rows, 20), cmp.Or(b.cols, 100)
	src, dst, err := b.buffers(0, (rows+2)*cols, (rows+2)*cols)
	if err != nil {
		return err
	}
	// A field that rises along each row stays as it is, if every ghost row arrives.
	clear(src)
	for i := range rows * cols {
		src[cols+i], dst[cols+i] = float64(1+i%cols), float64(1+i%cols)
	}
	var spent [partCommunication + 1]time.Duration
	epoch := time.Now()
	clock := func() time.Duration {
		if b.part == partAll {
			return 0
		}
		return time.Since(epoch)
	}
	up, down := (b.rank+b.ranks-1)%b.ranks, (b.rank+1)%b.ranks
	seconds, steps, err := b.measure(func(int) error {
		t0 := clock()
		err := mpi.WaitAll(
			mpi.Irecv(b.world, slot(src, 0, cols), up, 0), mpi.Irecv(b.world, slot(src, rows+1, cols), down, 1),
			mpi.Isend(b.world, slot(src, rows, cols), down, 0), mpi.Isend(b.world, slot(src, 1, cols), up, 1))
		t1 := clock()
		for r := 1; r <= rows; r++ {
			relax(slot(dst, r, cols), slot(src, r-1, cols), slot(src, r, cols), slot(src, r+1, cols))
		}
		src, dst = dst, src
		spent[partComputation] += clock() - t1
		spent[partCommunication] += t1 - t0
		return err
	})
	if err != nil {
		return err
	}
	for i, got := range src[cols:][:rows*cols] {
		if got != float64(1+i%cols) {
			return fmt.Errorf("wrong field: cell %d is %g", i, got)
		}
	}
	if b.words = cols; b.part != partAll {
		seconds = spent[b.part].Seconds() / float64(steps)
	}
	return b.report(seconds*1e6, "us")
}

func relax(dst, above, row, below []float64) {
	dst, above, below = dst[:len(row)], above[:len(row)], below[:len(row)]
	for c := 1; c < len(row)-1; c++ {
		dst[c] = (above[c] + below[c] + row[c-1] + row[c+1]) / 4
	}
}
