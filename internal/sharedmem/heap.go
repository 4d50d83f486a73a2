package sharedmem

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	cacheLine = 64
	// Each new segment doubles the heap, within these bounds, unless a single
	// block needs more.
	minSegment, maxSegment = 1 << 20, 256 << 20
)

var errClosed = errors.New("the shared heap is closed")

// A Heap allocates blocks from segments of one file. Memory is recycled but
// never unmapped, so a stale slice cannot fault. Its methods are safe from any
// goroutine.
type Heap struct {
	// segments grows under mu, and is read without it.
	segments atomic.Pointer[[]*segment]

	mu       sync.Mutex
	fd       int    // Negative while there is no file.
	mapped   int64  // The size of all segments.
	used     uint64 // The size of all live blocks.
	capacity uint64 // The bound on used; zero until it is first needed.
	closed   bool
}

// NewHeap returns a heap that holds no memory and no descriptor yet.
func NewHeap() *Heap {
	h := &Heap{fd: -1}
	h.segments.Store(new([]*segment))
	return h
}

// Alloc returns n zeroed bytes that have their cache lines to themselves, or their
// pages if they fill one. It refuses to let live blocks exceed the machine's memory, since
// the system would grant that and kill the process on use.
func (h *Heap) Alloc(n int) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.admit(n); err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w", n, err)
	}
	if n == 0 {
		return []byte{}, nil
	}
	align := cacheLine
	if n >= os.Getpagesize() {
		align = os.Getpagesize()
	}
	s, block, err := h.take(roundUp(n, align), align)
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w", n, err)
	}
	h.used += uint64(block.len())
	s.zero(block)
	return s.Bytes[block.start:][:n:n], nil
}

// admit says why n more bytes cannot be had, if so.
func (h *Heap) admit(n int) (err error) {
	if h.closed {
		return errClosed
	}
	if n < 0 {
		return errors.New("the size is negative")
	}
	if h.capacity == 0 {
		if h.capacity, err = machineMemory(); err != nil {
			return fmt.Errorf("find the size of memory: %w", err)
		}
	}
	if h.used+uint64(n) > h.capacity {
		return fmt.Errorf("%w: the process is limited to %d bytes and has allocated %d", unix.ENOMEM, h.capacity, h.used)
	}
	return nil
}

// take finds room for a block, in a new segment if need be.
func (h *Heap) take(size, align int) (*segment, span, error) {
	segments := *h.segments.Load()
	for _, s := range segments {
		if block, ok := s.take(size, align); ok {
			return s, block, nil
		}
	}
	// Powers of two keep ever larger requests from needing a segment each.
	want := max(size, int(min(h.mapped, maxSegment)), minSegment)
	mem, err := h.mapSegment(1 << bits.Len(uint(want-1)))
	if err != nil {
		return nil, span{}, err
	}
	s := &segment{Segment: Segment{h.mapped, mem}, free: []span{{0, len(mem)}}, live: map[int]int{}}
	h.mapped += int64(len(mem))
	segments = append(segments, s) // Readers do not look past their own length.
	h.segments.Store(&segments)
	block, _ := s.take(size, align)
	return s, block, nil
}

// Free recycles the block that b starts. It works after Close too. A slice of
// no capacity holds no block, and freeing it does nothing.
func (h *Heap) Free(b []byte) error {
	if cap(b) == 0 {
		return nil
	}
	s := h.find(b[:1])
	if s == nil {
		return errors.New("free: the memory was not allocated from this heap")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	start := s.OffsetOf(b)
	end, ok := s.live[start]
	if !ok {
		return errors.New("free: the memory is free already, or is not the start of an allocation")
	}
	block := span{start, end}
	h.used -= uint64(block.len())
	if gap := s.give(block); block.len() >= largeBlock || h.closed {
		s.release(gap)
	}
	return nil
}

// Find returns the segment that wholly contains b, which is not empty. It takes
// no lock.
func (h *Heap) Find(b []byte) (Segment, bool) {
	if s := h.find(b); s != nil {
		return s.Segment, true
	}
	return Segment{}, false
}

func (h *Heap) find(b []byte) *segment {
	for _, s := range *h.segments.Load() {
		if at := s.OffsetOf(b); uint(at) < uint(len(s.Bytes)) && len(b) <= len(s.Bytes)-at && len(b) > 0 {
			return s
		}
	}
	return nil
}

// Pin keeps the same physical pages behind a segment from [Heap.Find] until
// Close. Call it before registering the segment with a device: otherwise the
// heap may replace free pages, while the device goes on using the old ones.
func (h *Heap) Pin(s Segment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.find(s.Bytes).pinned = true
}

// Alias returns b as a peer would map it, for one in this process. It is nil unless b
// lies in the heap, and b itself if that has no file. It is never unmapped.
func (h *Heap) Alias(b []byte) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.find(b)
	switch {
	case s == nil || h.closed:
		return nil
	case h.fd < 0:
		return b
	case s.alias == nil:
		if s.alias, _ = Map(h.fd, s.Offset, len(s.Bytes)); s.alias == nil {
			return nil
		}
	}
	return s.alias[s.OffsetOf(b):][:len(b):len(b)]
}

// Unshare parts the pages of b from those that peers have mapped, if it lies in an open
// heap. Both sides keep their contents, at the cost of a copy, and neither sees the
// other's later stores. The heap cannot be used for transfers afterwards.
func (h *Heap) Unshare(b []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.find(b)
	if s == nil || h.fd < 0 {
		return nil
	}
	page, at := os.Getpagesize(), s.OffsetOf(b)
	for _, r := range s.unshare(span{at &^ (page - 1), roundUp(at+len(b), page)}) {
		if err := copyOnWrite(s.Bytes[r.start:r.end], h.fd, s.Offset+int64(r.start)); err != nil {
			return fmt.Errorf("unshare %d bytes: %w", r.len(), err)
		}
	}
	return nil
}

// File returns the file that holds all segments, present and future. The
// descriptor is the heap's, and is valid until Close.
func (h *Heap) File() (fd int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.file()
}

func (h *Heap) file() (fd int, err error) {
	if h.closed {
		return -1, errClosed
	}
	if h.fd < 0 {
		h.fd, err = newFile("gompi-heap")
	}
	return h.fd, err
}

// Close closes the file and gives free pages back to the system. Live blocks
// keep their contents.
func (h *Heap) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, s := range *h.segments.Load() {
		s.pinned = false
		for _, gap := range s.free {
			s.release(gap)
		}
	}
	fd := h.fd
	if fd < 0 {
		return nil
	}
	h.fd = -1
	return os.NewSyscallError("close", unix.Close(fd))
}
