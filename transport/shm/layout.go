//go:build linux

package shm

import (
	"sync/atomic"

	"github.com/gompi/gompi/transport"
)

// This file defines all that two processes share. Words that different sides
// write lie two cache lines apart, since processors fetch lines in pairs.

const (
	line       = 64
	slotCount  = 512
	slotInline = 32
	keyCount   = 4096
)

// A slot is one message, or its descriptor, in one cache line.
type slot struct {
	// seq is the number of the message, from one. Storing it publishes the
	// slot and its payload.
	seq uint32
	// size is the payload's length, plus the flags below.
	size   uint32
	header transport.Header
	inline [slotInline]byte
}

const (
	// outside says that the payload lies in the data area.
	outside = 1 << 31
	// timed asks the consumer to judge the payload's route.
	timed = 1 << 30
)

// A ringHead starts a ring's file. The data area follows it.
type ringHead struct {
	// consumed holds the consumer's two cursors. Storing it returns slots and
	// data to the producer.
	consumed atomic.Uint64
	// stalled is set by a producer that found no room, and cleared by the
	// consumer, which then calls for its attention.
	stalled atomic.Uint32
	_       [2*line - 12]byte
	// flagged is set by a consumer that may stop polling, and cleared by the
	// producer, which then calls for its attention.
	flagged atomic.Uint32
	// distant is set by a consumer that wants long payloads through memory.
	distant atomic.Uint32
	_       [2*line - 8]byte
	// using is the id of the consumer's key that the producer is copying
	// through, or zero.
	using atomic.Uint64
	_     [4096 - 4*line - 8]byte
	slots [slotCount]slot
}

// A board is what a device shows to all its peers.
type board struct {
	// attention has the bit of each endpoint that called; see callerBit.
	attention atomic.Uint64
	// asleep is set by Arm. Whoever clears it rings the doorbell.
	asleep atomic.Uint32
	_      [2*line - 12]byte
	keys   [keyCount]key
}

func callerBit(endpoint int) uint64 { return 1 << (endpoint % 64) }

// A key describes a region that is open to peers.
type key struct {
	// id is never reused, and zero while the key is free. Storing it publishes
	// the other fields.
	id      atomic.Uint64
	access  uint64
	address uint64
	length  uint64
	// If segmentSize is not zero, the region starts segmentSkip bytes into
	// that part of the owner's heap file.
	segmentOffset, segmentSize, segmentSkip uint64
	_                                       uint64
}
