//go:build linux

package mlx5test

// The inputs of commands, from rdma/ib_user_verbs.h and rdma/mlx5-abi.h. Every
// byte has a name, so that two providers' commands can be compared.

type (
	none struct{}
	bare struct{ Response uint64 }
	// drop and destroy end an object, without and with a response.
	drop    struct{ Handle uint32 }
	destroy struct {
		Response         uint64
		Handle, Reserved uint32
	}
	queryPort struct {
		Response uint64
		Port     uint8
		Reserved [7]uint8
	}
	regMR struct {
		Response, Start, Length, HcaVa uint64
		PD, Access                     uint32
	}
	createCQ struct {
		Response, UserHandle               uint64
		Entries, Vector, Channel, Reserved uint32
	}
	createSRQ struct {
		Response, UserHandle     uint64
		PD, MaxWr, MaxSge, Limit uint32
	}
	createQP struct {
		Response, UserHandle                                    uint64
		PD, SendCQ, RecvCQ, SRQ                                 uint32
		MaxSendWr, MaxRecvWr, MaxSendSge, MaxRecvSge, MaxInline uint32
		SignalAll, Type, IsSRQ, Reserved                        uint8
	}
	route struct {
		GID                                              [16]byte
		FlowLabel                                        uint32
		LID, Reserved                                    uint16
		GIDIndex, HopLimit, TrafficClass, SL             uint8
		SourcePathBits, StaticRate, IsGlobal, PortNumber uint8
	}
	modifyQP struct {
		Route, AltRoute                                           route
		Handle, Mask, Qkey, ReceivePSN, SendPSN, RemoteQP, Access uint32
		Partition, AltPartition                                   uint16
		State, CurrentState, MTU, Migration, NotifyDrained        uint8
		ReadsOut, ReadsIn, RNRTimer, Port, Timeout                uint8
		Retries, RNRRetries, AltPort, AltTimeout                  uint8
		Reserved                                                  [2]uint8
	}
)

// What the driver adds to them.
type (
	allocContext struct {
		Registers, FastRegisters, Flags, CompMask uint32
		MaxCQEVersion                             uint8
		DriverReserved                            [7]uint8
		LibCaps                                   uint64
	}
	driverCQ struct {
		Ring, Record               uint64
		EntrySize                  uint32
		Compress, CompressedFormat uint8
		Flags, UARPage             uint16
		DriverReserved             [6]uint8
	}
	driverSRQ struct {
		Ring, Record                           uint64
		Flags, Reserved0, UserIndex, Reserved1 uint32
	}
	driverQP struct {
		Ring, Record                                               uint64
		Blocks, Receives, ReceiveShift, Flags, UserIndex, Register uint32
		SendRing                                                   uint64
		ECE                                                        uint32
		DriverReserved                                             [4]uint8
	}
)

// Kinds of access.
const (
	localWrite = 1 << iota
	remoteWrite
	remoteRead
	remoteAtomic
)

// States of a queue pair.
const (
	reset = iota
	initialised
	readyToReceive
	readyToSend
	failed = 6
)

// The limits of the adapter.
const (
	maxRing       = 1 << 15 // Send blocks, or receives.
	maxCQ         = 1 << 22
	maxDescriptor = 512
	maxReads      = 16
	maxMessage    = 1 << 30
)
