//go:build linux

package rxe

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

// A ring is a queue of entries of type E that is shared with the kernel. One
// side produces and the other consumes.
//
// Slots from the consumer's index up to the producer's belong to the consumer,
// and all others to the producer. Each side hands slots over by atomically
// storing its own index.
type ring[E any] struct {
	mem         []byte
	head        *queueBuf
	shift, mask uint32
	// next is this side's index, which may be ahead of the shared one.
	next uint32
}

func mapRing[E any](c *uverbs.Context, at mminfo) (ring[E], error) {
	mem, err := c.Map(at.Offset, int(at.Size))
	if err != nil {
		return ring[E]{}, err
	}
	head := (*queueBuf)(unsafe.Pointer(&mem[0]))
	return ring[E]{mem: mem, head: head, shift: head.Log2ElemSize, mask: head.IndexMask}, nil
}

// take returns the next slot: an entry, and the room that follows it.
func (r *ring[E]) take() (entry *E, rest []byte) {
	slot := r.mem[unsafe.Sizeof(queueBuf{})+uintptr(r.next)<<r.shift:][:1<<r.shift]
	r.next = (r.next + 1) & r.mask
	return (*E)(unsafe.Pointer(&slot[0])), slot[unsafe.Sizeof(*entry):]
}

// publish gives the slots that a producer has taken to the kernel.
func (r *ring[E]) publish() { atomic.StoreUint32(&r.head.ProducerIndex, r.next) }

// filled returns how many slots a consumer may take.
func (r *ring[E]) filled() int {
	return int((atomic.LoadUint32(&r.head.ProducerIndex) - r.next) & r.mask)
}

// release gives the slots that a consumer has taken back to the kernel.
func (r *ring[E]) release() { atomic.StoreUint32(&r.head.ConsumerIndex, r.next) }

func (r *ring[E]) unmap() error {
	if r.mem == nil {
		return nil
	}
	return os.NewSyscallError("munmap", unix.Munmap(r.mem))
}
