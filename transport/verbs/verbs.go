// Package verbs carries messages and remote memory access over InfiniBand and
// RoCE, without cgo.
//
// A provider drives the adapter: the native one speaks to the kernel itself,
// and one behind the build tag ibverbs loads the system's libibverbs. All else
// is common to them. A device has one completion queue, one shared receive
// queue, and a reliable queue pair for each peer that it has used. Two peers
// describe their queue pairs to each other over an authenticated stream, which
// then stays open so that its end reveals a death.
//
// Invariants:
//   - A message is sent only against a credit, and a credit stands for a buffer
//     in the peer's receive queue. So no receiver is ever not ready.
//   - No queue can overflow, even if every request under way fails at once.
//   - Memory is pinned, and so alive, for as long as it is registered.
//   - Only Poll calls the handler. It reports a failed transfer only after the
//     queue pair is destroyed, when the adapter has let go of the memory.
//   - Other goroutines reach a device only through later and Wake.
package verbs

import (
	"errors"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
)

// ErrNoDevice means that the host has no active RDMA port. Any other error from
// opening a device concerns hardware that is present, or was asked for.
var ErrNoDevice = discover.ErrNoDevice

// ErrNotBuilt means that [Ibverbs] was asked of a binary without it.
var ErrNotBuilt = errors.New("this binary lacks the ibverbs provider; build it with -tags ibverbs")

// The providers.
const (
	// Native is in every Linux binary, and drives Soft-RoCE and ConnectX.
	Native = "native"
	// Ibverbs is in those built with -tags ibverbs, and drives any adapter.
	Ibverbs = "ibverbs"
)

// Options choose the hardware. The zero value chooses well on most hosts.
type Options struct {
	// Device lists ports as name[:port],… and a rank's replicated devices take
	// them in turn. If it is empty, all use the host's best port.
	Device string
	// GIDIndex picks the ports' address. If it is nil, a RoCE port takes a
	// routable version 2 address, and an InfiniBand port its first.
	GIDIndex *uint8
	// Provider is [Native] or [Ibverbs]. If it is empty, the vendor's library
	// is preferred where the binary can load it.
	Provider string
	// Requested says that the user has asked for verbs by name. Unless that or
	// [Native] was asked for, the native provider leaves a ConnectX alone.
	Requested bool
}

// CheckDevice reports whether text has the form of [Options.Device].
func CheckDevice(text string) error {
	_, err := discover.Parse(text)
	return err
}

// A Port is one port of an RDMA device.
type Port struct {
	// Name has the form of [Options.Device].
	Name string
	// Description gives its fabric, speed, driver and state.
	Description string
	Active      bool
	// NativeOnRequest is set if the native provider waits for [Options.Requested].
	NativeOnRequest bool
}

// Ports lists this host's, the most promising first.
func Ports() (ports []Port) {
	for _, p := range discover.List() {
		ports = append(ports, Port{p.String(), p.Describe(), p.Up(), p.ConnectX()})
	}
	return ports
}

// A Verdict is the outcome of [SelfTest] on one port.
type Verdict struct {
	// Port names the port and its address.
	Port string
	// Provider is the one that was tried last.
	Provider string
	Err      error
}

// SelfTest has each port that o selects send, write, read and do atomic
// operations to itself, and checks the bytes. It fails only if it finds no port.
func SelfTest(o Options) ([]Verdict, error) { return o.selfTest() }

// Backend returns the verbs back end. It looks at the host when it first opens
// a device.
func Backend(o Options) transport.Backend {
	return transport.Backend{Name: "verbs", Open: opener(o)}
}
