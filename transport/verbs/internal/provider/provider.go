// Package provider is the narrow interface between the verbs back end and the
// code that drives an adapter.
//
// Numeric values are those of the kernel's and libibverbs' interfaces, which
// agree. The caller serialises the use of an [Adapter] and all that it made,
// except where a method says otherwise.
package provider

// An Adapter is one port of an RDMA device, with a protection domain of its own.
type Adapter interface {
	// Attributes describes the device and port as they were when opened.
	Attributes() Attributes
	// Register pins size bytes at addr. The caller keeps them from being freed
	// until Deregister. Errors wrap the system's.
	Register(addr, size uint64, access Access) (Region, error)
	// Deregister returns once the adapter has stopped using the region.
	Deregister(Region) error
	// NewQueues makes a completion queue and a shared receive queue with at
	// least the given capacities.
	NewQueues(completions, receives int) (Queues, error)
	// Close comes after all queues are closed and all regions deregistered.
	Close() error
}

// Notify receives an adapter's events, on goroutines of the provider's own.
// It must not block.
type Notify func(Event)

// Queues is a completion queue and a shared receive queue that together serve
// any number of queue pairs. The caller keeps both from overflowing.
type Queues interface {
	// NewQP makes a reliable queue pair that holds depth requests, each with up
	// to inline bytes inside it. Its events carry tag. NewQP may run beside any
	// method but Close.
	NewQP(tag uint32, depth, inline int) (QP, error)
	// Receive offers buf for one message, whose completion will carry id.
	Receive(id uint64, buf Segment) error
	// Poll takes the oldest completions and returns how many.
	Poll(into []Completion) (int, error)
	// Arm asks for one [Completed] event after the next completion. Those that
	// are queued already need not count.
	Arm() error
	// Close comes after all queue pairs are closed.
	Close() error
}

// A QP is a reliable queue pair.
type QP interface {
	// Number is what the other side connects to, and what completions carry.
	Number() uint32
	// Modify changes the queue pair's state. It can block for a second.
	// Until the first Push, Modify and Close may run beside any other object's
	// methods.
	Modify(*Transition) error
	// Push queues a request. It keeps no pointer. The caller does not exceed
	// the depth, counting a request until it or a later one has completed.
	Push(*Request)
	// PushInline queues a [Send] of head followed by body, which it copies.
	PushInline(r *Request, head, body []byte)
	// Ring has the adapter work on all that is queued.
	Ring() error
	// Close returns once the adapter has stopped work on the queue pair. Its
	// completions may or may not remain in the queue.
	Close() error
}

// Attributes holds what a device and its port report.
type Attributes struct {
	MaxPairs, MaxDepth          int
	MaxCompletions, MaxReceives int
	// MaxReadsOut and MaxReadsIn bound the reads and atomic operations under
	// way on a queue pair, as their initiator and as their target.
	MaxReadsOut, MaxReadsIn int
	Atomics                 Atomicity
	MaxRegion               uint64
	MaxMessage              uint32

	LID uint16
	MTU MTU
	// NeedsGID is set if the port cannot address others by LID alone.
	NeedsGID bool
}

// Atomicity says against what an adapter's atomic operations are atomic.
type Atomicity uint32

const (
	// NoAtomics means that the adapter has none.
	NoAtomics Atomicity = iota
	// AdapterAtomics are atomic only against those of the same adapter.
	AdapterAtomics
	// CoherentAtomics are atomic against the processors' too.
	CoherentAtomics
)

// An MTU stands for a packet size from 256 to 4096 bytes.
type MTU uint8

// Bytes returns that size.
func (m MTU) Bytes() int { return 128 << m }

// Access is what the adapter may do with a region, besides reading it.
type Access uint32

// The remote ways of changing a region need LocalWrite too.
const (
	LocalWrite Access = 1 << iota
	RemoteWrite
	RemoteRead
	RemoteAtomic
)

// A Region is registered memory.
type Region struct {
	Handle              uint64
	LocalKey, RemoteKey uint32
}

// A Segment is a range of registered memory, laid out as adapters read it.
type Segment struct {
	// Addr is invisible to the collector.
	Addr   uint64
	Length uint32
	Lkey   uint32
}

// An Opcode says what a request does.
type Opcode uint32

// The operations of a reliable connection. A Send carries an immediate value.
const (
	Write       Opcode = 0
	Send        Opcode = 3
	Read        Opcode = 4
	CompareSwap Opcode = 5
	FetchAdd    Opcode = 6
)

// Atomic reports whether op is an atomic operation.
func (op Opcode) Atomic() bool { return op == CompareSwap || op == FetchAdd }

// Flags modify a request.
type Flags uint32

const (
	// Signal asks for a completion. A request that fails has one regardless.
	Signal Flags = 1 << 1
	// Inline marks what [QP.PushInline] queued. Only providers set it.
	Inline Flags = 1 << 3
)

// A Request is one piece of work for a queue pair.
type Request struct {
	ID    uint64
	Op    Opcode
	Flags Flags
	// Local is unused in an inline request.
	Local Segment
	// Immediate reaches the receiver's completion byte for byte.
	Immediate  uint32
	RemoteKey  uint32
	RemoteAddr uint64
	// CompareAdd is the value expected by CompareSwap, or FetchAdd's addend.
	CompareAdd, Swap uint64
}

// A Completion ends a request or a receive. Length and Immediate are valid
// only in a receive that succeeded.
type Completion struct {
	ID        uint64
	Status    Status
	QP        uint32
	Length    uint32
	Immediate uint32
}
