package tcp

import (
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, func(*testing.T) transport.Backend { return Backend() })
}

const (
	packetSize = 64<<10 + transport.PacketOverhead
	poolSize   = 8
)

type message struct {
	header  transport.Header
	payload string
}

// A recorder is a handler that keeps all events.
type recorder struct {
	messages []message
	finished []error
	down     error
}

func (r *recorder) Received(_ int, h transport.Header, payload []byte) {
	r.messages = append(r.messages, message{h, string(payload)})
}
func (r *recorder) Finished(_ uint64, err error) { r.finished = append(r.finished, err) }
func (r *recorder) Down(_ int, err error)        { r.down = err }

type endpoint struct {
	*device
	recorder
}

func newPool(t testing.TB, size int) *packetpool.Pool {
	pool, err := packetpool.New(packetpool.Config{PacketSize: size, Limit: poolSize, Reserve: 2})
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// drain takes all free packets.
func drain(pool *packetpool.Pool) (packets []*packetpool.Packet) {
	for p := pool.GetReserved(); p != nil; p = pool.GetReserved() {
		packets = append(packets, p)
	}
	return packets
}

// star returns endpoints that share a pool, each connected to the first.
func star(t *testing.T, n int) []*endpoint {
	config := transport.Config{Secret: []byte("secret"), Packets: newPool(t, packetSize), Inline: -1}
	es, addresses := make([]*endpoint, n), make([][]byte, n)
	for i := range es {
		d, err := open(config)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, d.Close()) })
		es[i], addresses[i] = &endpoint{device: d.(*device)}, d.Address()
	}
	for i, e := range es {
		e.Start(i, transport.PeerList(addresses))
	}
	for i := 1; i < n; i++ {
		until(t, func() bool { return es[0].conn(i).open() && es[i].conn(0).open() }, es...)
	}
	return es
}

// until polls es until done.
func until(t *testing.T, done func() bool, es ...*endpoint) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); runtime.Gosched() {
		require.True(t, time.Now().Before(deadline), "no progress")
		for _, e := range es {
			e.Poll(&e.recorder)
		}
	}
}

func (e *endpoint) has(n int) func() bool { return func() bool { return len(e.messages) >= n } }
func (e *endpoint) isDown() bool          { return e.down != nil }

// send sends an empty message, which must be accepted.
func (e *endpoint) send(t *testing.T, peer int) {
	t.Helper()
	require.Equal(t, transport.Done, e.Send(peer, transport.Header{}, nil, false))
}

// clog sends until peer takes no more, and returns the number of messages.
func (e *endpoint) clog(peer int) (n int) {
	for payload := make([]byte, e.limits.Send); e.Send(peer, transport.Header{}, payload, false) == transport.Done; {
		n++
	}
	return n
}

// startWrite posts a write of random bytes from a to b, which is its peer 1.
func startWrite(t *testing.T, a, b *endpoint, size, room int) (src, dst []byte, region transport.Region) {
	src, dst = make([]byte, size), make([]byte, room)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	region, err := b.Register(dst, transport.Write)
	require.NoError(t, err)
	require.Equal(t, transport.Done, a.Post(transport.Transfer{Op: transport.Write, Peer: 1, Local: src, Remote: region.Key}))
	return src, dst, region
}

func zero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

func TestBadConfig(t *testing.T) {
	_, err := open(transport.Config{Secret: []byte("secret"), Packets: newPool(t, transport.PacketOverhead)})
	assert.ErrorContains(t, err, "no room for a payload")
	_, err = open(transport.Config{Packets: newPool(t, packetSize)})
	assert.ErrorContains(t, err, "secret is empty")
}

func TestStalledPeersOutnumberPackets(t *testing.T) {
	es := star(t, poolSize+3)
	hub, live := es[0], es[1]
	queued := make([]int, len(es))
	for i := 2; i < len(es); i++ {
		require.NoError(t, unix.SetsockoptInt(int(hub.conns.Get(i).socket), unix.SOL_SOCKET, unix.SO_SNDBUF, 128<<10))
		queued[i] = hub.clog(i)
	}
	until(t, live.has(hub.clog(1)), hub, live)

	for i := 2; i < len(es); i++ {
		until(t, es[i].has(queued[i]), hub, es[i])
	}
	assert.Len(t, drain(hub.stock.packets), poolSize, "idle connections hold no packets")
}

func TestMessageOvertakesLongWrite(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	src, dst, _ := startWrite(t, a, b, 32*pieceSize+5, 32*pieceSize+5)
	until(t, func() bool { return a.conns.Get(1).sent > 0 }, a)
	a.send(t, 1)
	until(t, b.has(1), a, b)
	assert.Empty(t, a.finished)

	until(t, func() bool { return len(a.finished) > 0 }, a, b)
	a.send(t, 1)
	until(t, b.has(2), a, b)
	assert.Equal(t, []error{nil}, a.finished)
	assert.True(t, bytes.Equal(src, dst))
}

func TestOverrunInLastPieceTouchesNothing(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	_, dst, _ := startWrite(t, a, b, 2*pieceSize+1, 2*pieceSize)
	until(t, func() bool { return a.isDown() && b.isDown() }, a, b)
	assert.ErrorIs(t, b.down, transport.ErrAccess)
	assert.True(t, zero(dst))
}

func TestInitiatorLearnsOfDenial(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	startWrite(t, a, b, 9, 8)
	until(t, a.isDown, a, b)
	assert.ErrorIs(t, a.down, transport.ErrAccess)
}

func TestDeregisterAmidPiece(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	_, dst, region := startWrite(t, a, b, pieceSize, pieceSize)
	until(t, func() bool { return b.conns.Get(0).landing.size > 0 }, a, b)
	b.Deregister(region)
	clear(dst)
	until(t, b.isDown, a, b)
	assert.ErrorIs(t, b.down, transport.ErrAccess)
	assert.True(t, zero(dst))
}

func TestCloseComesAfterMessages(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	for range 100 {
		require.NotEqual(t, transport.Retry, b.Send(0, transport.Header{}, nil, true))
	}
	require.NoError(t, b.Close())
	until(t, a.isDown, a)
	assert.ErrorIs(t, a.down, io.EOF)
	assert.Len(t, a.messages, 100)
}

func TestLastWordsOutliveFailedWrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems discard unread bytes when a connection is reset")
	}
	es := star(t, 2)
	a, b := es[0], es[1]
	b.send(t, 0)
	require.NoError(t, b.Close())
	until(t, func() bool {
		a.Send(1, transport.Header{}, nil, false)
		return a.conns.Get(1).state == draining
	})
	until(t, a.isDown, a)
	assert.Len(t, a.messages, 1)
}

// heat makes from, whose index is peer, the hot connection of hub.
func heat(t *testing.T, hub, from *endpoint, peer int) {
	for range hotStreak {
		from.send(t, 0)
		until(t, hub.has(len(hub.messages)+1), hub)
	}
	require.Same(t, hub.conns.Get(peer), hub.hot)
}

func TestHotPeerStarvesNoOther(t *testing.T) {
	es := star(t, 3)
	hub := es[0]
	heat(t, hub, es[2], 2)
	heat(t, hub, es[1], 1)
	mark := message{header: transport.Header{A: 1}}
	require.Equal(t, transport.Done, es[2].Send(0, mark.header, nil, false))
	until(t, func() bool {
		es[1].send(t, 0)
		return hub.messages[len(hub.messages)-1] == mark
	}, hub)
}

func TestHotPeerWakesSleeper(t *testing.T) {
	es := star(t, 2)
	a, b := es[0], es[1]
	heat(t, a, b, 1)
	a.Sleep(time.Millisecond) // Uses up earlier wake-ups.
	require.True(t, a.Arm())
	b.send(t, 0)
	a.Sleep(0)
	assert.True(t, a.Poll(&a.recorder))
	assert.Len(t, a.messages, hotStreak+1)
}

func TestBurstsAdapt(t *testing.T) {
	var b burst
	for poll, want := range []struct{ length, held int }{
		{deepBurst - 1, 0},
		{64, 64 - deepBurst},
		{64, 64}, // The last was deep.
		{1, 1},
		{1, 1},
		{1, 0}, // That is forgotten.
	} {
		held := 0
		for range want.length {
			if b.add(uint64(poll), true) {
				held++
			}
		}
		assert.Equal(t, want.held, held, "burst %d", poll)
		assert.False(t, b.add(uint64(poll), false))
	}
}
