//go:build linux

package verbs

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

func randomBytes(seed byte, n int) []byte {
	b := make([]byte, n)
	rand.NewChaCha8([32]byte{seed}).Read(b) //nolint:errcheck // It cannot fail.
	return b
}

func TestPayloadGoesByRDMA(t *testing.T) {
	const size, mtu = 1 << 20, 4096
	packets, sends := verbstest.Counter(t, "rcvd_pkts"), verbstest.Counter(t, "rdma_recvs")
	a, b := startPair(t)
	want := randomBytes(1, size)
	require.True(t, bytes.Equal(want, a.put(b, want)))
	assert.GreaterOrEqual(t, packets(), uint64(size/mtu), "packets that reached an adapter")
	assert.Zero(t, sends(), "receive buffers used")

	a.send(b, transport.Header{}, want[:100])
	b.until(func() bool { return len(b.messages) == 1 })
	assert.Equal(t, uint64(1), sends(), "receive buffers used")
}

func TestFloodFindsReceiverReady(t *testing.T) {
	const senders, each = 12, 300
	notReady := verbstest.Counter(t, "send_rnr_err")
	nodes := startNodes(t, testBackend(t), 1+senders)
	sink, payload := nodes[0], randomBytes(2, 500)
	sent := make([]uint64, len(nodes))
	// Between two polls of the sink, every sender posts all that it is let.
	sink.until(func() bool {
		for i, n := range nodes[1:] {
			for range 3 {
				for sent[i] < each && n.Send(0, transport.Header{A: sent[i]}, payload[:sent[i]], true) != transport.Retry {
					sent[i]++
				}
				n.Poll(n)
			}
		}
		return len(sink.messages) == senders*each
	})
	next := make([]uint64, len(nodes))
	for _, m := range sink.messages {
		require.Equal(t, message{m.peer, transport.Header{A: next[m.peer]}, payload[:next[m.peer]]}, m)
		next[m.peer]++
	}
	assert.Zero(t, notReady())
	assert.Greater(t, sink.conns.Get(1).window, minWindow, "a busy peer's window")
}

func TestDataSurvivesABadCable(t *testing.T) {
	resent := verbstest.Counter(t, "completer_retry_err")
	a, b := startPair(t)
	verbstest.Impair(t, "loss 2% duplicate 2% delay 200us reorder 97%")

	const n = 100
	data := randomBytes(3, 256<<10)
	for i := range n {
		a.send(b, transport.Header{A: uint64(i)}, data[i:][:i*80])
	}
	b.until(func() bool { return len(b.messages) == n })
	for i, m := range b.messages {
		require.Equal(t, message{0, transport.Header{A: uint64(i)}, data[i:][:i*80]}, m)
	}
	require.True(t, bytes.Equal(data, a.put(b, data)))
	assert.Positive(t, resent(), "the cable lost nothing")
}

func TestDeadPeerIsAnError(t *testing.T) {
	a, b := startPair(t)
	require.NoError(t, b.mesh.Close()) // As the kernel does when a process ends.
	a.until(func() bool { return a.down != nil })
	assert.EqualError(t, a.down, a.port.String()+": the peer closed the connection")
}

func TestSilentPeerIsAnError(t *testing.T) {
	verbstest.NeedMachine(t)
	a, b := startPair(t)
	verbstest.Impair(t, "loss 100%")
	buf := make([]byte, 100)
	err := a.transfer(transport.Transfer{
		Op: transport.Write, Peer: 1, Local: buf, Region: a.register(buf, 0), Remote: b.register(buf, transport.Write).Key,
	})
	b.until(func() bool { return b.down != nil })
	for _, err := range []error{err, a.down, b.down} {
		assert.ErrorContains(t, err, "port rxe0:1, GID 1 (192.0.2.1): the peer's adapter does not answer")
		assert.ErrorContains(t, err, "GOMPI_VERBS_GID_INDEX")
	}
}

func TestUnreachableGIDIsAnError(t *testing.T) {
	verbstest.NeedMachine(t)
	nodes := startNodes(t, testBackend(t), 2)
	a, b := nodes[0], nodes[1]
	b.port.gid.Addr = b.port.gid.Addr.Next() // Nothing on the cable has it.
	a.until(func() bool { return a.Send(1, transport.Header{}, nil, false) == transport.Retry && a.down != nil })
	assert.ErrorContains(t, a.down, "port rxe0:1, GID 1 (192.0.2.1): reach 192.0.2.3")
	assert.ErrorContains(t, a.down, "GOMPI_VERBS_GID_INDEX")
}

func TestLinkThatStaysDownIsAnError(t *testing.T) {
	verbstest.NeedMachine(t)
	sender, _ := startPair(t)
	waiter, _ := startPair(t)
	verbstest.Unplug(t)

	require.Equal(t, transport.Done, sender.Send(1, transport.Header{}, nil, false))
	for _, n := range []*node{sender, waiter} {
		for !n.Poll(n) || n.down == nil { // The failure must end a sleep.
			if n.Arm() {
				n.Sleep(0)
			}
		}
		assert.ErrorContains(t, n.down, "port rxe0:1, GID 1 (192.0.2.1): the link is down")
	}
}

func TestReplicasSpreadOverPorts(t *testing.T) {
	verbstest.NeedMachine(t)
	backend, config := Backend(Options{Device: "rxe1:1,rxe0", Provider: testProvider}), testConfig(t)
	var got []string
	for config.Index = range 3 {
		d, err := backend.Open(config)
		require.NoError(t, err)
		got = append(got, d.(*device).port.Port.String())
		require.NoError(t, d.Close())
	}
	assert.Equal(t, []string{"rxe1:1", "rxe0:1", "rxe1:1"}, got)
}
