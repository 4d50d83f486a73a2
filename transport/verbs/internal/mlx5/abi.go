//go:build linux

package mlx5

import "structs"

// These mirror rdma/mlx5-abi.h, against which a test checks every field.

const (
	driverID = 1
	// smallUARs tells the kernel that a large page may hold several UARs.
	smallUARs = 1
	// The offset of a mapping is a page number with one of these in its second byte.
	mapCombining, mapUncached = 0, 3
)

type allocContext struct {
	_              structs.HostLayout
	TotalNumBfregs uint32
	_              [3]uint32
	MaxCQEVersion  uint8
	_              [7]uint8
	LibCaps        uint64
}

type allocContextResp struct {
	_            structs.HostLayout
	_            uint32
	BfRegSize    uint32
	TotBfregs    uint32
	_            uint32
	MaxSqDescSz  uint16
	_            uint16
	MaxSendWqebb uint32
	_            [5]uint32
	CQEVersion   uint8
	_            [3]uint8
	_            [3]uint64
}

type allocPDResp struct {
	_ structs.HostLayout
	_ uint32
}

type createCQ struct {
	_               structs.HostLayout
	BufAddr, DBAddr uint64
	CQESize         uint32
	_               [3]uint32
}

type createCQResp struct {
	_   structs.HostLayout
	CQN uint32
	_   uint32
}

type createSRQ struct {
	_               structs.HostLayout
	BufAddr, DBAddr uint64
	_               [4]uint32
}

type createSRQResp struct {
	_ structs.HostLayout
	_ [2]uint32
}

type createQP struct {
	_               structs.HostLayout
	BufAddr, DBAddr uint64
	SqWqeCount      uint32
	_               [3]uint32
	Uidx            uint32
	_               uint32
	_               [2]uint64
}

type createQPResp struct {
	_          structs.HostLayout
	BfregIndex uint32
	_          [7]uint32
	_          uint64
}

// The rest is the adapter's own, and mirrors infiniband/mlx5dv.h.

// A doorbell page holds one or more user access regions, or UARs. Each has a
// register for arming completion queues, and some for sending.
const (
	uarSize         = 4096
	armRegister     = 0x20
	sendRegisters   = 0x800
	registersPerUAR = 4
	// usablePerUAR of them are ordinary ones, which the kernel hands out.
	usablePerUAR = 2
)

// The words of a doorbell record.
const (
	recordReceives, recordSends = 0, 1
	recordConsumed, recordArm   = 0, 1
)

// A request is a row of segments that starts on a block of the send ring. Its
// first is the control segment.
const (
	segmentSize, blockSize = 16, 64
	maxSegments            = 63

	opWrite       = 0x08
	opSend        = 0x0b
	opRead        = 0x10
	opCompareSwap = 0x11
	opFetchAdd    = 0x12

	controlSignal = 0x08
	// Inline data follow a word with this bit and their length.
	inlineBit, inlineOffset = 1 << 31, segmentSize + 4
)

// A receive is a segment that names the next receive, and one of data.
const receiveSize, receiveNext = 2 * segmentSize, 2

// The size of a completion, and the offsets of its fields.
const (
	completionSize = 64

	atUserIndex = 32
	atImmediate = 36
	atLength    = 44
	atSyndrome  = 55
	atQP        = 56
	atCounter   = 60
	atOwner     = 63
)

// A completion's last byte is its kind, its format and the owner bit.
const (
	kindShift, formatMask, ownerBit = 4, 0x0c, 0x01

	kindRequest       = 0
	kindReceive       = 3
	kindRequestFailed = 13
	kindReceiveFailed = 14
	kindUnused        = 15
)

// Queue pairs' numbers, user indexes and counts of completions have 24 bits.
const mask24 = 1<<24 - 1
