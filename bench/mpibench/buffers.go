package main

import (
	"fmt"
	"os"
	"reflect"

	"github.com/gompi/gompi/api/mpi"
)

// wordSize is the size of a float64, of which every payload consists.
const wordSize = 8

// pattern returns word i of the data that owner sends. It is never zero, and
// sums of it are exact.
func pattern(owner, i int) float64 { return float64((owner+1)*65536 + i%65521) }

func fill(buf []float64, owner int) {
	for i := range buf {
		buf[i] = pattern(owner, i)
	}
}

// check verifies that buf holds owner's pattern, starting at word from.
func check(buf []float64, owner, from int) error {
	for i, got := range buf {
		if want := pattern(owner, from+i); got != want {
			return fmt.Errorf("wrong payload: word %d is %g, want %g", from+i, got, want)
		}
	}
	return nil
}

// buffers returns src, holding owner's pattern, and dst, holding zeros. Both
// are page-aligned and have been written, so that using them faults no page.
func (b *bench) buffers(owner, srcWords, dstWords int) (src, dst []float64, err error) {
	if src, err = b.aligned(srcWords); err != nil {
		return nil, nil, err
	}
	if dst, err = b.aligned(dstWords); err != nil {
		return nil, nil, err
	}
	fill(src, owner)
	clear(dst)
	return src, dst, nil
}

func (b *bench) aligned(words int) ([]float64, error) {
	page := os.Getpagesize()
	buf, err := b.allocate(words + page/wordSize)
	if err != nil {
		return nil, err
	}
	skip := int(-reflect.ValueOf(buf).Pointer()%uintptr(page)) / wordSize
	return buf[skip : skip+words], nil
}

func (b *bench) allocate(words int) ([]float64, error) {
	if !b.alloc {
		return make([]float64, words), nil
	}
	buf, err := mpi.Alloc[float64](b.world, words)
	if err != nil {
		return nil, err
	}
	b.allocated = append(b.allocated, buf)
	return buf, nil
}

func (b *bench) freeBuffers() error {
	for _, buf := range b.allocated {
		if err := mpi.Free(b.world, buf); err != nil {
			return err
		}
	}
	return nil
}

// slot returns the i'th run of n words in buf.
func slot(buf []float64, i, n int) []float64 { return buf[i*n : (i+1)*n] }
