//go:build linux

package rxe

import (
	"structs"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// These mirror rdma/rdma_user_rxe.h, against which a test checks every field.

const driverID = 14

// mminfo says where a ring can be mapped.
type mminfo struct {
	_      structs.HostLayout
	Offset uint64
	Size   uint32
	_      uint32
}

type createSRQResp struct {
	_  structs.HostLayout
	Mi mminfo
	_  [2]uint32
}

type createQPResp struct {
	_          structs.HostLayout
	RqMi, SqMi mminfo
}

// queueBuf heads a ring. The slots follow it.
type queueBuf struct {
	_                       structs.HostLayout
	Log2ElemSize, IndexMask uint32
	_                       [30]uint32
	ProducerIndex           uint32
	_                       [31]uint32
	ConsumerIndex           uint32
	_                       [31]uint32
}

// dmaInfo ends a work queue entry. Segments or inline bytes follow it.
type dmaInfo struct {
	_             structs.HostLayout
	_             [0]uint64
	Length, Resid uint32
	_             uint32
	NumSge        uint32
	_             [2]uint32
}

type sendWr struct {
	_    structs.HostLayout
	WrID uint64
	// NumSge is reserved in newer kernels, which read it from dmaInfo only.
	NumSge    uint32 `c:"-"`
	Opcode    provider.Opcode
	SendFlags provider.Flags
	ImmData   uint32 `c:"ex.imm_data"`
	// The rest is a union, spelt here as atomic operations use it. Reads and
	// writes keep their remote key in the low half of CompareAdd.
	RemoteAddr uint64 `c:"wr.atomic.remote_addr"`
	CompareAdd uint64 `c:"wr.atomic.compare_add"`
	Swap       uint64 `c:"wr.atomic.swap"`
	Rkey       uint32 `c:"wr.atomic.rkey"`
	_          [23]uint32
}

type sendWqe struct {
	_    structs.HostLayout
	Wr   sendWr
	_    [2]uint32
	Iova uint64
	_    [6]uint32
	DMA  dmaInfo
}

type recvWqe struct {
	_    structs.HostLayout
	WrID uint64
	_    [2]uint32
	DMA  dmaInfo
}

// wc is struct ib_uverbs_wc.
type wc struct {
	_       structs.HostLayout
	WrID    uint64
	Status  provider.Status
	_       [2]uint32
	ByteLen uint32
	ImmData uint32 `c:"ex.imm_data"`
	QPNum   uint32
	_       [4]uint32
}
