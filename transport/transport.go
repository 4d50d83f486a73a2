// Package transport is the contract between the engine and its back ends.
//
// A back end moves bytes between endpoints and declares what it can do. It
// knows nothing of tags, communicators or protocols. The contract is shaped
// after RDMA verbs: posts never block and may answer [Retry], arrivals land in
// memory that the back end set aside beforehand, completions are polled in
// batches, and remote access needs a key to registered memory.
//
// Package transporttest checks every rule stated here.
package transport

import (
	"errors"
	"time"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/packetpool"
)

// A Backend opens devices of one kind.
type Backend struct {
	Name string
	Open func(Config) (Device, error)
}

// Config holds what a rank gives to each of its devices.
type Config struct {
	// Index tells the rank's replicated devices apart, counting from zero.
	Index int
	// Secret is the job's. Every connection proves it without sending it.
	Secret []byte
	// Packets supplies staging and receive buffers. Each packet has room for
	// a payload and [PacketOverhead] bytes of framing.
	Packets *packetpool.Pool
	// Heap is memory that the rank's users allocate for communication. It is
	// never unmapped, so a back end may share or register its segments once. One
	// from outside this module can ignore it.
	Heap *sharedmem.Heap
	// Inline bounds [Limits.Inline]. If negative, the back end chooses.
	Inline int
	// HostRanks is how many of the job's ranks run on this host.
	HostRanks int
	// SpansHosts is set if some run elsewhere. Only then may a device listen
	// beyond loopback.
	SpansHosts bool
	// Interface is the user's choice of network interface for that, if any.
	Interface string
	// Silence is how long another host may fail to answer. Zero leaves that to
	// the system.
	Silence time.Duration
	// Notice tells the user about a fallback. The rank prints each text once.
	Notice func(text string)
}

// PacketOverhead is the part of a packet that is kept for a back end's framing.
const PacketOverhead = 256

// A Device is one endpoint: a replica of all of a back end's resources.
//
// The caller serialises all methods except Sleep and Wake. Only Sleep, and
// Deregister and Close while a peer is inside a region, may block.
type Device interface {
	// Address is what other endpoints need to reach this one.
	Address() []byte
	// Start gives the endpoint its number, and a way to find the others. It is
	// called once, before any post or poll. Peers may have started, and posted,
	// earlier. Connections are made on first use, and one that a peer has made
	// works both ways even if that peer's address is unknown. An endpoint never
	// addresses itself.
	Start(self int, peers Peers)
	// Limits never change.
	Limits() Limits

	// Send copies a message of at most [Limits.Send] bytes towards peer.
	// Messages to one peer arrive once each, in order. If more is set, the
	// caller is not about to wait, and the back end may answer [Held].
	Send(peer int, h Header, payload []byte, more bool) Status

	// Register makes buf, which is not empty, usable in transfers, and keeps
	// it alive. It may fail for want of resources and succeed later.
	Register(buf []byte, access Access) (Region, error)
	// Deregister revokes the region's key: once it returns, no peer touches
	// the memory. No transfer posted here may still be using the region.
	Deregister(Region)
	// Post starts a transfer of any size, whose operation must be among
	// [Limits.Ops]. It answers [Done] or [Retry]. After Done, a later Poll
	// reports the transfer's end, and a message that this device sends to the
	// same peer after that report finds written bytes in place. If the device
	// can also read, they are in place by the time of the report.
	Post(Transfer) Status

	// Poll sends what was held, does a bounded amount of work, and passes a
	// batch of events to h. It reports whether anything moved.
	Poll(h Handler) bool

	// Arm asks that the current or next Sleep end as soon as Poll has work or
	// a refused post is worth repeating. It reports false if that may be so
	// already. The request can lapse once it has ended a Sleep.
	Arm() bool
	// Sleep parks the calling goroutine, never a thread that polls, until an
	// armed event, a Wake, a held message falling due, or the timeout; zero
	// means none. It may return early. One goroutine sleeps at a time.
	Sleep(timeout time.Duration)
	// Wake ends the current or next Sleep. It is harmless after Close.
	Wake()

	// Close drops all connections and revokes all keys. Once it returns,
	// neither the back end nor a peer touches the caller's memory, and every
	// Sleep returns at once. Messages not yet delivered may be lost.
	Close() error
}

// Peers describes the endpoints of a job, which may open more at any time.
type Peers struct {
	// Every endpoint's number is below Bound. Most numbers may be unused.
	Bound int
	// Most is how many of them a back end with fixed resources provides for.
	Most int
	// Address returns an endpoint's, or nil if it is unknown. Any goroutine may
	// call it.
	Address func(peer int) []byte
}

// PeerList describes a fixed set of endpoints, numbered as their addresses are.
func PeerList(addresses [][]byte) Peers {
	return Peers{Bound: len(addresses), Most: len(addresses) - 1, Address: func(peer int) []byte { return addresses[peer] }}
}

// A Mapper is a [Device] that can address some of its peers' memory.
type Mapper interface {
	// Map returns the whole region of a key that a message from peer has brought, or
	// nil unless it lies in that peer's [Config.Heap]. The slice is never unmapped,
	// and no revocation reaches it.
	Map(peer int, k Key) []byte
}

// A Handler receives the events of one Poll. It may call the device's Send,
// Post, Register and Deregister.
type Handler interface {
	// Received lends a message's payload until it returns.
	Received(peer int, h Header, payload []byte)
	// Finished reports the end of the transfer that carried token.
	Finished(token uint64, err error)
	// Down reports, once, that peer cannot be reached. Its transfers have
	// finished by then, and later posts to it answer [Retry].
	Down(peer int, err error)
}

// A BurstHandler can also take several messages of one peer at once, from back
// ends so fast that a call per message matters.
type BurstHandler interface {
	Handler
	// ReceivedBurst is Received for each message in turn.
	ReceivedBurst(peer int, burst []Message)
}

// A Message is one of a burst.
type Message struct {
	Header  Header
	Payload []byte
}

// A Header travels with each message. Only the engine interprets it.
type Header struct{ A, B, C uint64 }

// Status is the answer to a post.
type Status uint8

const (
	// Retry means that nothing happened. Poll, then post again.
	Retry Status = iota
	// Done means that the post was accepted and is on its way.
	Done
	// Held means that the message was accepted, and waits for others to share
	// its trip. It leaves with the next Poll or message that is not held, and
	// ends a Sleep if neither comes within a fraction of a millisecond.
	Held
)

// Limits declares what a device can do.
type Limits struct {
	// Inline is the largest payload that travels inside its descriptor.
	Inline int
	// Eager is the payload size up to which a Send beats a handshake.
	Eager int
	// Send is the largest payload of a message.
	Send int
	// Ops is the set of operations that Post takes.
	Ops Op
	// HostCopies is set if transfers are copies made by the posting
	// processor, so that two ranks gain by taking half each.
	HostCopies bool
	// CoherentAtomics is set if its atomic operations are also atomic with those of
	// the target's processors.
	CoherentAtomics bool
	// DearPolls is set if a Poll that finds nothing costs a system call.
	DearPolls bool
}

// An Op is an operation on a peer's registered memory, or a set of them.
type Op uint8

// The atomic operations work on an aligned 8-byte word in the machine's byte
// order, and store its former value in the local buffer.
const (
	Read Op = 1 << iota
	Write
	FetchAdd
	CompareSwap
)

// Access is the set of operations that peers may apply to a region. A region
// with none is for local use: as a source if read-only memory backs it.
type Access = Op

// A Region is registered memory.
type Region struct {
	// Handle names the region to its own device.
	Handle uint64
	// Key lets peers reach the region, and nothing else.
	Key Key
}

// A Key travels to the peers that may use a region.
type Key struct{ Base, ID uint64 }

// A Transfer describes one operation on a peer's memory.
type Transfer struct {
	Op   Op
	Peer int
	// Local lies inside Region, and is lent until the transfer finishes.
	Local  []byte
	Region Region
	// Remote and Offset locate the other side's len(Local) bytes.
	Remote Key
	Offset uint64
	// Operand is the addend, or the new value if the word equals Compare.
	Operand, Compare uint64
	// Token comes back through [Handler.Finished].
	Token uint64
}

var (
	// ErrAccess means that a transfer's key, range or operation is not one
	// that its target allows. No memory was touched. The error ends the
	// transfer, or the connection, or both. A write may have been reported as
	// finished before its target ends the connection.
	ErrAccess = errors.New("remote access outside a registered region")
	// ErrRefused ends a transfer that the system forbids. The connection
	// still carries messages.
	ErrRefused = errors.New("direct access to the peer's memory is refused")
)
