//go:build linux

package uverbs

import "structs"

// These mirror rdma/ib_user_verbs.h and rdma/rdma_user_ioctl_cmds.h, against
// which a test checks every field. A command's leading blank word is the
// address of its response, which the ioctl passes separately.

type command uint32

const (
	cmdGetContext        command = 0
	cmdQueryDevice       command = 1
	cmdQueryPort         command = 2
	cmdAllocPD           command = 3
	cmdRegMR             command = 9
	cmdDeregMR           command = 13
	cmdCreateCompChannel command = 17
	cmdCreateCQ          command = 18
	cmdDestroyCQ         command = 20
	cmdReqNotifyCQ       command = 23
	cmdCreateQP          command = 24
	cmdModifyQP          command = 26
	cmdDestroyQP         command = 27
	cmdPostSend          command = 28
	cmdCreateSRQ         command = 32
	cmdDestroySRQ        command = 35
)

const (
	verbsIoctl        = 0xc0181b01
	objectDevice      = 0
	methodInvokeWrite = 0

	attrCoreIn    = 0
	attrCoreOut   = 1
	attrWriteCmd  = 2
	attrDriverIn  = 0x1000
	attrDriverOut = 0x1001
	attrMandatory = 1

	qpTypeRC        = 2
	portGRHRequired = 1
	sendWRSize      = 56
)

type ioctlHdr struct {
	_                                    structs.HostLayout
	Length, ObjectID, MethodID, NumAttrs uint16
	_                                    uint64
	DriverID                             uint32
	_                                    uint32
}

type attr struct {
	_                  structs.HostLayout
	AttrID, Len, Flags uint16
	_                  uint16
	// Data is an address, or the bytes themselves of an input that fits.
	Data uint64
}

type cmdHdr struct {
	_                 structs.HostLayout
	Command           command
	InWords, OutWords uint16
}

// bare is a command without arguments.
type bare struct {
	_ structs.HostLayout
	_ uint64
}

type getContextResp struct {
	_                       structs.HostLayout
	AsyncFD, NumCompVectors uint32
}

type queryDeviceResp struct {
	_               structs.HostLayout
	_               [3]uint64
	MaxMRSize       uint64
	_               uint64
	_               [3]uint32
	MaxQP, MaxQPWr  uint32
	_               [4]uint32
	MaxCQE          uint32
	_               [2]uint32
	MaxQPRdAtom     uint32
	_               [2]uint32
	MaxQPInitRdAtom uint32
	_               uint32
	AtomicCap       uint32
	_               [12]uint32
	MaxSRQWr        uint32
	_               [3]uint32
}

type queryPort struct {
	_       structs.HostLayout
	_       uint64
	PortNum uint8
	_       [7]uint8
}

type queryPortResp struct {
	_         structs.HostLayout
	_         uint32
	MaxMsgSz  uint32
	_         [7]uint16
	LID       uint16
	_         [4]uint8
	ActiveMTU uint8
	_         [9]uint8
	Flags     uint8
	_         uint8
}

type allocPDResp struct {
	_        structs.HostLayout
	PDHandle uint32
}

type regMR struct {
	_                     structs.HostLayout
	_                     uint64
	Start, Length, HcaVa  uint64
	PDHandle, AccessFlags uint32
}

type regMRResp struct {
	_                    structs.HostLayout
	MRHandle, Lkey, Rkey uint32
}

type deregMR struct {
	_        structs.HostLayout
	MRHandle uint32
}

type createCompChannelResp struct {
	_  structs.HostLayout
	FD uint32
}

type createCQ struct {
	_               structs.HostLayout
	_               [2]uint64
	CQE, CompVector uint32
	CompChannel     int32
	_               uint32
}

type createCQResp struct {
	_             structs.HostLayout
	CQHandle, CQE uint32
}

type reqNotifyCQ struct {
	_        structs.HostLayout
	CQHandle uint32
	_        uint32
}

type createSRQ struct {
	_                       structs.HostLayout
	_                       [2]uint64
	PDHandle, MaxWr, MaxSge uint32
	_                       uint32
}

type createSRQResp struct {
	_         structs.HostLayout
	SRQHandle uint32
	_         [3]uint32
}

type createQP struct {
	_                                               structs.HostLayout
	_                                               uint64
	UserHandle                                      uint64
	PDHandle, SendCQHandle, RecvCQHandle, SRQHandle uint32
	MaxSendWr, MaxRecvWr, MaxSendSge, MaxRecvSge    uint32
	MaxInlineData                                   uint32
	SqSigAll, QPType, IsSRQ                         uint8
	_                                               uint8
}

type createQPResp struct {
	_             structs.HostLayout
	QPHandle, QPN uint32
	_             [6]uint32
}

type qpDest struct {
	_                   structs.HostLayout
	Dgid                [16]byte
	_                   uint32
	Dlid                uint16
	_                   uint16
	SgidIndex, HopLimit uint8
	_                   [4]uint8
	IsGlobal, PortNum   uint8
}

type modifyQP struct {
	_                                         structs.HostLayout
	_                                         [0]uint64
	Dest, AltDest                             qpDest
	QPHandle, AttrMask                        uint32
	_                                         uint32
	RqPSN, SqPSN, DestQPNum, QPAccessFlags    uint32
	_                                         [2]uint16
	QPState, CurQPState, PathMTU              uint8
	_                                         [2]uint8
	MaxRdAtomic, MaxDestRdAtomic, MinRNRTimer uint8
	PortNum, Timeout, RetryCnt, RNRRetry      uint8
	_                                         [4]uint8
}

type postSend struct {
	_                                    structs.HostLayout
	Response                             uint64
	QPHandle, WrCount, SgeCount, WqeSize uint32
}

type postSendResp struct {
	_     structs.HostLayout
	BadWr uint32
}

// destroy has the layout of all three destroy commands.
type destroy struct {
	_      structs.HostLayout
	_      uint64
	Handle uint32 `c:"cq_handle"`
	_      uint32
}

// destroyResp has room for the response to any of them.
type destroyResp struct {
	_ structs.HostLayout
	_ [2]uint32
}

type asyncEventDesc struct {
	_         structs.HostLayout
	Element   uint64
	EventType uint32
	_         uint32
}

type compEventDesc struct {
	_ structs.HostLayout
	_ uint64
}
