//go:build linux

package verbs

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

// patience is exhausted only by a hang, even under emulation.
const patience = time.Minute

// testOptions selects the ports that a test's devices take in turn. In the test
// machine their traffic thus crosses the cable.
func testOptions() Options {
	o := Options{Device: os.Getenv("GOMPI_VERBS_DEVICE")}
	if o.Device == "" && verbstest.InMachine() {
		o.Device = verbstest.Near + "," + verbstest.Far
	}
	if index, err := strconv.ParseUint(os.Getenv("GOMPI_VERBS_GID_INDEX"), 10, 8); err == nil {
		o.GIDIndex = new(uint8(index))
	}
	return o
}

func testPorts(t testing.TB) []port {
	verbstest.NeedDevice(t)
	ports, err := testOptions().ports()
	require.NoError(t, err)
	return ports
}

// backendOver is the back end with each device on the next test port.
func backendOver(t testing.TB, open openFunc) transport.Backend {
	ports, opened := testPorts(t), 0
	return transport.Backend{Name: "verbs", Open: func(c transport.Config) (transport.Device, error) {
		opened++
		return newDevice(c, ports[(opened-1)%len(ports)], open)
	}}
}

// testOpen is the provider that this binary is built to test.
var testOpen = Options{Provider: testProvider}.open(openNative, nil)

func testBackend(t testing.TB) transport.Backend {
	return backendOver(t, testOpen)
}

func testConfig(t testing.TB) transport.Config {
	pool, err := packetpool.New(packetpool.Config{PacketSize: 64<<10 + transport.PacketOverhead, Limit: 256, Reserve: 16})
	require.NoError(t, err)
	heap := sharedmem.NewHeap()
	t.Cleanup(func() {
		require.NoError(t, pool.Close())
		require.NoError(t, heap.Close())
	})
	return transport.Config{Secret: []byte("a secret"), Packets: pool, Heap: heap, Inline: -1}
}

// A node is a device that records its events.
type node struct {
	*device
	t        testing.TB
	config   transport.Config
	all      []*node
	messages []message
	finished map[uint64]error
	tokens   uint64
	down     error
}

type message struct {
	peer    int
	header  transport.Header
	payload []byte
}

func (n *node) Received(peer int, h transport.Header, payload []byte) {
	n.messages = append(n.messages, message{peer, h, append([]byte{}, payload...)})
}
func (n *node) Finished(token uint64, err error) { n.finished[token] = err }
func (n *node) Down(_ int, err error)            { n.down = err }

// startNodes starts a job, which the test's goroutine drives.
func startNodes(t testing.TB, backend transport.Backend, count int) []*node {
	nodes := make([]*node, count)
	var addresses [][]byte
	for i := range nodes {
		config := testConfig(t)
		d, err := backend.Open(config)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, d.Close()) })
		nodes[i] = &node{device: d.(*device), t: t, config: config, all: nodes, finished: map[uint64]error{}}
		addresses = append(addresses, d.Address())
	}
	for i, n := range nodes {
		n.Start(i, transport.PeerList(addresses))
	}
	return nodes
}

// startPair returns two nodes that are connected.
func startPair(t testing.TB) (a, b *node) {
	nodes := startNodes(t, testBackend(t), 2)
	a, b = nodes[0], nodes[1]
	a.until(func() bool { return a.ready(1) != nil && b.ready(0) != nil })
	return a, b
}

// until polls all nodes until done.
func (n *node) until(done func() bool) {
	n.t.Helper()
	for start := time.Now(); !done(); {
		moved := false
		for _, each := range n.all {
			moved = each.Poll(each) || moved
		}
		if !moved {
			time.Sleep(50 * time.Microsecond)
		}
		if time.Since(start) > patience {
			n.t.Fatalf("hung; last failure: %v", n.down)
		}
	}
}

func (n *node) send(to *node, h transport.Header, payload []byte) {
	n.t.Helper()
	n.until(func() bool {
		require.NoError(n.t, n.down)
		return n.Send(to.self, h, payload, false) != transport.Retry
	})
}

func (n *node) register(buf []byte, access transport.Access) transport.Region {
	n.t.Helper()
	region, err := n.Register(buf, access)
	require.NoError(n.t, err)
	return region
}

// transfer posts t and returns how it ends.
func (n *node) transfer(t transport.Transfer) error {
	n.t.Helper()
	n.tokens++
	t.Token = n.tokens
	n.until(func() bool { return n.Post(t) == transport.Done })
	n.until(func() bool { _, ok := n.finished[t.Token]; return ok })
	return n.finished[t.Token]
}

// put sends buf as a rendezvous does, and returns what arrives.
func (n *node) put(to *node, buf []byte) []byte {
	n.t.Helper()
	got := make([]byte, len(buf))
	local, remote := n.register(buf, 0), to.register(got, transport.Write)
	require.NoError(n.t, n.transfer(transport.Transfer{Op: transport.Write, Peer: to.self, Local: buf, Region: local, Remote: remote.Key}))
	n.Deregister(local)
	to.Deregister(remote)
	return got
}
