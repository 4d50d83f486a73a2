//go:build linux

package mlx5

// These are in assembly because the adapter is outside the order that Go's
// atomic operations keep, and because the scheduler must not move a goroutine
// while part of its doorbell sits in one processor's buffers. Each stores value
// and word big-endian.

// acquire orders earlier reads of a ring before later ones.
func acquire()

// publish orders earlier reads and writes of a ring before a store to its record.
//
//go:noescape
func publish(record *uint32, value uint32)

// knock publishes, and then stores word to a register, in one piece.
//
//go:noescape
func knock(record *uint32, value uint32, register *byte, word uint64)

// flame publishes, and then copies to a register, in ascending order, the count
// blocks that start at index first of ring, wrapping at its end.
//
//go:noescape
func flame(record *uint32, value uint32, register *byte, ring []block, first, count int)
