//go:build linux && ibverbs

package ibverbs

import (
	"structs"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// These mirror infiniband/verbs.h, against which a test checks every field.
// Of the objects that the library allocates, only the start is spelt out.

const (
	qpTypeRC        = 2
	portGRHRequired = 1
)

type contextOps struct {
	_                   structs.HostLayout
	_                   [11]uintptr
	PollCQ, ReqNotifyCQ uintptr
	_                   [7]uintptr
	PostSRQRecv         uintptr
	_                   [4]uintptr
	PostSend            uintptr
	_                   [6]uintptr
}

type context struct {
	_              structs.HostLayout
	_              uintptr
	Ops            contextOps
	CmdFD, AsyncFD int32
}

type compChannel struct {
	_  structs.HostLayout
	_  uintptr
	FD int32
}

type memoryRegion struct {
	_                  structs.HostLayout
	_                  [4]uintptr
	Handle, Lkey, Rkey uint32
}

type queuePair struct {
	_             structs.HostLayout
	_             uintptr
	QPContext     uintptr
	_             [4]uintptr
	Handle, QPNum uint32
}

type deviceAttr struct {
	_               structs.HostLayout
	_               [10]uint64
	MaxMRSize       uint64
	_               [5]uint32
	MaxQP, MaxQPWr  int32
	_               [4]uint32
	MaxCQE          int32
	_               [2]uint32
	MaxQPRdAtom     int32
	_               [2]uint32
	MaxQPInitRdAtom int32
	_               uint32
	AtomicCap       uint32
	_               [12]uint32
	MaxSRQWr        int32
	_               [2]uint32
}

type portAttr struct {
	_         structs.HostLayout
	_         [2]uint32
	ActiveMTU uint32
	_         [2]uint32
	MaxMsgSz  uint32
	_         [5]uint16
	LID       uint16
	_         [11]uint8
	Flags     uint8
	_         uint16
}

type asyncEvent struct {
	_ structs.HostLayout
	// Element is a pointer to an object, or a port's number in its low half.
	Element   uintptr
	EventType provider.EventKind
}

type srqInitAttr struct {
	_      structs.HostLayout
	_      uintptr
	MaxWr  uint32 `c:"attr.max_wr"`
	MaxSge uint32 `c:"attr.max_sge"`
	_      uint32
}

type qpCap struct {
	_                                            structs.HostLayout
	MaxSendWr, MaxRecvWr, MaxSendSge, MaxRecvSge uint32
	MaxInlineData                                uint32
}

type qpInitAttr struct {
	_                              structs.HostLayout
	QPContext, SendCQ, RecvCQ, SRQ uintptr
	Cap                            qpCap
	QPType                         uint32
	_                              uint32
}

type ahAttr struct {
	_                 structs.HostLayout
	_                 [0]uint64
	Dgid              [16]byte `c:"grh.dgid"`
	_                 uint32
	SgidIndex         uint8 `c:"grh.sgid_index"`
	HopLimit          uint8 `c:"grh.hop_limit"`
	_                 [2]uint8
	Dlid              uint16
	_                 [3]uint8
	IsGlobal, PortNum uint8
}

type qpAttr struct {
	_                                         structs.HostLayout
	QPState, CurQPState, PathMTU              uint32
	_                                         [2]uint32
	RqPSN, SqPSN, DestQPNum, QPAccessFlags    uint32
	Cap                                       qpCap
	AhAttr, AltAhAttr                         ahAttr
	_                                         [3]uint16
	MaxRdAtomic, MaxDestRdAtomic, MinRNRTimer uint8
	PortNum, Timeout, RetryCnt, RNRRetry      uint8
	_                                         [2]uint8
	_                                         uint32
}

type sendWr struct {
	_            structs.HostLayout
	WrID         uint64
	Next, SgList uintptr
	NumSge       int32
	Opcode       provider.Opcode
	SendFlags    provider.Flags
	ImmData      uint32
	// Next comes a union, spelt here as atomic operations use it. Reads and
	// writes keep their remote key in the low half of CompareAdd.
	RemoteAddr uint64 `c:"wr.atomic.remote_addr"`
	CompareAdd uint64 `c:"wr.atomic.compare_add"`
	Swap       uint64 `c:"wr.atomic.swap"`
	Rkey       uint32 `c:"wr.atomic.rkey"`
	_          [7]uint64
}

type recvWr struct {
	_            structs.HostLayout
	WrID         uint64
	Next, SgList uintptr
	NumSge       int32
}

type wc struct {
	_                       structs.HostLayout
	WrID                    uint64
	Status                  provider.Status
	_                       [2]uint32
	ByteLen, ImmData, QPNum uint32
	_                       [4]uint32
}
