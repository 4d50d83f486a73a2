package provider

import "fmt"

// A Transition holds the attributes that [QP.Modify] sets: those in Mask.
type Transition struct {
	Mask  Mask
	State State

	Port   uint8
	Access Access

	Route      Route
	MTU        MTU
	RemoteQP   uint32
	ReceivePSN uint32
	ReadsIn    uint8
	RNRTimer   uint8

	SendPSN             uint32
	ReadsOut            uint8
	Timeout             uint8
	Retries, RNRRetries uint8
}

// A State is a stage in the life of a queue pair.
type State uint8

// The stages through which a queue pair is connected.
const (
	Initialised State = 1 + iota
	ReadyToReceive
	ReadyToSend
)

// A Mask selects attributes of a [Transition].
type Mask uint32

// The partition key's index is always zero, the port's default partition.
const (
	SetState      Mask = 1 << 0
	SetAccess     Mask = 1 << 3
	SetPartition  Mask = 1 << 4
	SetPort       Mask = 1 << 5
	SetRoute      Mask = 1 << 7
	SetMTU        Mask = 1 << 8
	SetTimeout    Mask = 1 << 9
	SetRetries    Mask = 1 << 10
	SetRNRRetries Mask = 1 << 11
	SetReceivePSN Mask = 1 << 12
	SetReadsOut   Mask = 1 << 13
	SetRNRTimer   Mask = 1 << 15
	SetSendPSN    Mask = 1 << 16
	SetReadsIn    Mask = 1 << 17
	SetRemoteQP   Mask = 1 << 20
)

// A Route leads from a local port to a remote one.
type Route struct {
	Port uint8
	LID  uint16
	// Global routes also name both ends by GID. RoCE has no others.
	Global   bool
	GID      [16]byte
	GIDIndex uint8
}

// HopLimit lets a global route cross routers.
const HopLimit = 64

// A Connection is what two queue pairs have agreed on, as one of them sees it.
type Connection struct {
	Route               Route
	MTU                 MTU
	RemoteQP            uint32
	SendPSN, ReceivePSN uint32
	ReadsOut, ReadsIn   uint8
	// Access is what the other side may do where a region allows it too.
	Access Access
}

const (
	// A packet is sent again after 4.096 µs << ackTimeout, which is 268 ms, so
	// silence is an error after about two seconds. Soft-RoCE would take seven
	// retries to mean that it should never give up.
	ackTimeout = 16
	retries    = 6
	// A receiver that is alive but has no buffer is waited for, 0.64 ms at a time.
	rnrTimer   = 12
	rnrForever = 7
)

// Connect takes a new queue pair to the state in which it sends and receives.
func Connect(qp QP, c Connection) error {
	for _, t := range []Transition{{
		Mask:  SetState | SetPartition | SetPort | SetAccess,
		State: Initialised, Port: c.Route.Port, Access: c.Access,
	}, {
		Mask:  SetState | SetRoute | SetMTU | SetRemoteQP | SetReceivePSN | SetReadsIn | SetRNRTimer,
		State: ReadyToReceive, Route: c.Route, MTU: c.MTU, RemoteQP: c.RemoteQP,
		ReceivePSN: c.ReceivePSN, ReadsIn: c.ReadsIn, RNRTimer: rnrTimer,
	}, {
		Mask:  SetState | SetSendPSN | SetReadsOut | SetTimeout | SetRetries | SetRNRRetries,
		State: ReadyToSend, SendPSN: c.SendPSN, ReadsOut: c.ReadsOut,
		Timeout: ackTimeout, Retries: retries, RNRRetries: rnrForever,
	}} {
		if err := qp.Modify(&t); err != nil {
			return fmt.Errorf("connect queue pair, step %d of %d: %w", t.State, ReadyToSend, err)
		}
	}
	return nil
}
