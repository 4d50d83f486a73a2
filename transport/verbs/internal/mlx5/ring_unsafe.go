//go:build linux

package mlx5

import (
	"errors"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

type (
	block      [blockSize]byte
	receive    [receiveSize]byte
	completion [completionSize]byte
)

// A ring is memory that the adapter shares: a power of two of entries from the
// start of a page, and then their doorbell record.
type ring[E block | receive | completion] struct {
	entries []E
	bytes   []byte // The same memory.
	record  *[2]uint32
	mapping []byte
}

// newRing returns a zeroed ring of at least n entries.
func newRing[E block | receive | completion](n int) (ring[E], error) {
	n = powerOfTwo(n)
	size := n * int(unsafe.Sizeof(*new(E)))
	mem, err := unix.Mmap(-1, 0, size+blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	if err != nil {
		return ring[E]{}, os.NewSyscallError("mmap", err)
	}
	// After a fork, older kernels could leave the adapter with the child's copy.
	if err := unix.Madvise(mem, unix.MADV_DONTFORK); err != nil {
		return ring[E]{}, errors.Join(os.NewSyscallError("madvise", err), unmap(mem))
	}
	return ring[E]{
		entries: unsafe.Slice((*E)(unsafe.Pointer(&mem[0])), n), bytes: mem[:size:size],
		record: (*[2]uint32)(unsafe.Pointer(&mem[size])), mapping: mem,
	}, nil
}

func powerOfTwo(atLeast int) int { return 1 << bits.Len(uint(atLeast-1)) }

// addresses returns where the entries and the record lie.
func (r *ring[E]) addresses() (entries, record uint64) {
	entries = provider.Address(r.bytes)
	return entries, entries + uint64(len(r.bytes))
}

// lastByte reads the byte that the adapter writes to hand c over.
func (c *completion) lastByte() byte {
	return byte(atomic.LoadUint32((*uint32)(unsafe.Pointer(&c[atOwner-3]))) >> 24)
}
