package sharedmem

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func newHeap(t testing.TB) *Heap {
	h := NewHeap()
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

func alloc(t testing.TB, h *Heap, n int) []byte {
	b, err := h.Alloc(n)
	require.NoError(t, err)
	return b
}

func fill(b []byte, v byte) []byte {
	for n := copy(b, []byte{v}); n < len(b); {
		n += copy(b[n:], b[:n])
	}
	return b
}

func filled(b []byte, v byte) bool { return bytes.Count(b, []byte{v}) == len(b) }

// The model is the set of live blocks, each filled with its own mark.
func TestHeapAgainstModel(t *testing.T) {
	type block struct {
		bytes []byte
		mark  byte
	}
	for seed := range uint64(5) {
		h, random := newHeap(t), rand.New(rand.NewPCG(seed, 0))
		var live []block
		free := func(i int) {
			b := live[i]
			live = slices.Delete(live, i, i+1)
			require.True(t, filled(b.bytes, b.mark), "seed %d: a live block changed", seed)
			require.NoError(t, h.Free(b.bytes))
			require.Error(t, h.Free(b.bytes))
			b.bytes[0], b.bytes[len(b.bytes)-1] = 1, 1 // A stale slice is harmless while its memory is free.
		}
		for step := range 600 {
			if random.IntN(60) < len(live) {
				free(random.IntN(len(live)))
				continue
			}
			n := 1 + random.IntN(1<<random.IntN(23))
			b := alloc(t, h, n)
			require.True(t, len(b) == n && cap(b) == n && filled(b, 0), "seed %d: %d bytes", seed, n)
			align := cacheLine
			if n >= os.Getpagesize() {
				align = os.Getpagesize()
			}
			require.Zero(t, uintptr(pointer(b))%uintptr(align))
			s, ok := h.Find(b)
			require.True(t, ok)
			require.Same(t, &b[n-1], &s.Bytes[s.OffsetOf(b)+n-1])
			if random.IntN(100) == 0 {
				h.Pin(s)
			}
			mark := byte(1 + step%255)
			live = append(live, block{fill(b, mark), mark})
		}
		for len(live) > 0 {
			free(0)
		}
		assert.Zero(t, h.used)
		for _, s := range *h.segments.Load() {
			assert.Equal(t, []span{{0, len(s.Bytes)}}, s.free, "free neighbours coalesce")
		}
	}
}

func TestGrowingSizesReuseMemory(t *testing.T) {
	const largest = 32 << 20
	h := newHeap(t)
	for n := 1; n < largest; n += 1 + n/100 {
		require.NoError(t, h.Free(alloc(t, h, n)))
	}
	assert.LessOrEqual(t, h.mapped, int64(2*largest))
}

func TestAllocRefusesAbsurdSizes(t *testing.T) {
	h := newHeap(t)
	_, err := h.Alloc(-1)
	assert.ErrorContains(t, err, "negative")
	for _, n := range []int{1 << 46, math.MaxInt} {
		_, err = h.Alloc(n)
		assert.ErrorIs(t, err, unix.ENOMEM)
	}
	assert.Zero(t, h.mapped)

	h.capacity = 3 << 20
	first := alloc(t, h, 2<<20)
	_, err = h.Alloc(2 << 20)
	assert.ErrorIs(t, err, unix.ENOMEM, "live blocks count together")
	require.NoError(t, h.Free(first))
	alloc(t, h, 2<<20)
}

func TestFreeRefusesWhatIsNotABlock(t *testing.T) {
	h := newHeap(t)
	b := alloc(t, h, 1000)
	assert.ErrorContains(t, h.Free(make([]byte, 8)), "not allocated from this heap")
	assert.ErrorContains(t, newHeap(t).Free(b), "not allocated from this heap")
	assert.ErrorContains(t, h.Free(b[64:]), "not the start")
	assert.NoError(t, h.Free(b[:0]))
	assert.ErrorContains(t, h.Free(b), "free already")
	assert.NoError(t, h.Free(alloc(t, h, 0)))
}

func TestFind(t *testing.T) {
	h := newHeap(t)
	found := func(b []byte) bool { _, ok := h.Find(b); return ok }
	assert.False(t, found(make([]byte, 8)))
	b := alloc(t, h, minSegment)
	assert.True(t, found(b))
	assert.True(t, found(b[len(b)-1:]))
	assert.False(t, found(b[:0]))
	assert.False(t, found(make([]byte, 8)))

	s := h.find(b)
	s.Bytes = b[64 : len(b)-64]
	assert.False(t, found(b[63:100]), "across the start")
	assert.False(t, found(b[100:len(b)-63]), "across the end")
	s.Bytes = b
}

func TestConcurrentUse(t *testing.T) {
	h := newHeap(t)
	var wg sync.WaitGroup
	for id := range byte(4) {
		wg.Go(func() {
			for n := 1; n < 4<<20; n += 1 + n/4 {
				b, err := h.Alloc(n)
				assert.NoError(t, err)
				_, ok := h.Find(fill(b, id+1))
				assert.True(t, ok && filled(b, id+1))
				assert.NoError(t, h.Free(b))
			}
		})
	}
	wg.Wait()
}

func TestCloseKeepsLiveBlocks(t *testing.T) {
	h := newHeap(t)
	before, b, after := alloc(t, h, 100), fill(alloc(t, h, 100), 7), alloc(t, h, 100_000)
	require.NoError(t, h.Free(before))
	require.NoError(t, h.Free(after))
	require.NoError(t, h.Close())
	assert.True(t, filled(b, 7))
	assert.NoError(t, h.Free(b))
	assert.True(t, filled(fill(after, 1), 1), "stale slices stay mapped")

	_, err := h.Alloc(1)
	assert.ErrorIs(t, err, errClosed)
	_, err = h.File()
	assert.ErrorIs(t, err, errClosed)
}

func BenchmarkFind(b *testing.B) {
	h := newHeap(b)
	var last []byte
	for i := range 4 {
		last = alloc(b, h, minSegment<<i)
	}
	for name, buf := range map[string][]byte{"Hit": last, "Miss": make([]byte, 100)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				h.Find(buf)
			}
		})
	}
}
