package main

import (
	"errors"

	"github.com/gompi/gompi/api/mpi"
)

func rma(b *bench) error {
	src, dst, err := b.buffers(b.rank, b.words, b.words)
	if err != nil {
		return err
	}
	w, err := b.openWindow()
	if err != nil {
		return err
	}
	copy(w.Local(), src)
	seconds, _, err := b.measure(func(int) (err error) {
		switch {
		case b.rank != 0:
			return nil
		case b.get:
			err = mpi.Get(w, dst, 1, 0)
		default:
			err = mpi.Put(w, src, 1, 0)
		}
		if err != nil {
			return err
		}
		return w.Flush(1)
	})
	switch {
	case err != nil:
		return err
	case b.get && b.rank == 0:
		err = check(dst, 1, 0)
	case !b.get && b.rank == 1:
		err = check(w.Local(), 0, 0)
	}
	if err = errors.Join(err, w.Free()); err != nil {
		return err
	}
	return b.report(seconds*1e6, "us")
}

func (b *bench) openWindow() (*mpi.Window[float64], error) {
	if !b.create {
		return mpi.AllocWindow[float64](b.world, b.words)
	}
	buf, err := b.aligned(b.words)
	if err != nil {
		return nil, err
	}
	return mpi.ExposeWindow(b.world, buf)
}
