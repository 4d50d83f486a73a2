package mesh

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/transport"
)

var secret = []byte("secret")

// A call is one call of ready.
type call struct {
	peer int
	err  error
}

type endpoint struct {
	*Mesh
	calls  chan call
	inside atomic.Int32
}

func eachNetwork(t *testing.T, test func(t *testing.T, network string)) {
	t.Run("tcp", func(t *testing.T) { test(t, "tcp") })
	if runtime.GOOS == "linux" {
		t.Run("unix", func(t *testing.T) { test(t, "unix") })
	}
}

func listen(t *testing.T, network string, secret []byte) *endpoint {
	open := ListenUnix
	if network == "tcp" {
		open = func(secret []byte) (*Mesh, error) { return ListenTCP(transport.Config{Secret: secret}) }
	}
	m, err := open(secret)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return &endpoint{Mesh: m, calls: make(chan call, 64)}
}

func listenAll(t *testing.T, network string, n int) (es []*endpoint, addresses [][]byte) {
	for range n {
		e := listen(t, network, secret)
		es, addresses = append(es, e), append(addresses, e.Address())
	}
	return es, addresses
}

// start has e swap indices on each connection, and then read it to its end.
func (e *endpoint) start(self int, peers [][]byte) {
	e.Start(self, transport.PeerList(peers), func(peer int, conn net.Conn, err error) {
		e.inside.Add(1)
		defer e.inside.Add(-1)
		if err != nil {
			e.calls <- call{peer, err}
			return
		}
		e.calls <- call{peer, swap(conn, self, peer)}
		_, _ = io.Copy(io.Discard, conn)
	})
}

func swap(conn net.Conn, self, peer int) error {
	b := []byte{byte(self)}
	if _, err := conn.Write(b); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, b); err != nil {
		return err
	}
	if int(b[0]) != peer {
		return errors.New("connected to the wrong peer")
	}
	return nil
}

func (e *endpoint) next(t *testing.T) call {
	t.Helper()
	select {
	case c := <-e.calls:
		return c
	case <-time.After(30 * time.Second):
		require.FailNow(t, "ready was not called")
		return call{}
	}
}

func (e *endpoint) visit(t *testing.T) net.Conn {
	network, place := "unix", string(e.address[tokenSize:])
	if e.tcp != nil {
		places, _ := parsePlaces(e.address[tokenSize:])
		network, place = "tcp", places[0].String()
	}
	conn, err := net.Dial(network, place)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// impostor returns a bare listener and an address that leads to it.
func impostor(t *testing.T) (net.Listener, []byte) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l, appendPlaces(make([]byte, tokenSize), []netip.AddrPort{l.Addr().(*net.TCPAddr).AddrPort()})
}

func TestAllDialAtOnce(t *testing.T) {
	eachNetwork(t, func(t *testing.T, network string) {
		const n = 5
		for range 10 {
			es, addresses := listenAll(t, network, n)
			for self, e := range es {
				e.start(self, addresses)
				for i := range 3 * n {
					if i%n != self {
						go e.Connect(i % n)
					}
				}
			}
			for self, e := range es {
				peers := []int{self}
				for range n - 1 {
					c := e.next(t)
					require.NoError(t, c.err)
					peers = append(peers, c.peer)
				}
				require.ElementsMatch(t, []int{0, 1, 2, 3, 4}, peers)
			}
			for _, e := range es {
				require.NoError(t, e.Close())
				require.Zero(t, e.inside.Load(), "Close waits for ready")
				require.Empty(t, e.calls, "ready is called once per peer")
			}
		}
	})
}

func TestDialBeforeStart(t *testing.T) {
	eachNetwork(t, func(t *testing.T, network string) {
		for early := range 2 {
			es, addresses := listenAll(t, network, 3)
			late := 1 - early
			es[early].start(early, addresses)
			es[early].Connect(late)
			time.Sleep(10 * time.Millisecond)
			es[late].start(late, addresses)
			assert.Equal(t, call{peer: late}, es[early].next(t))
			assert.Equal(t, call{peer: early}, es[late].next(t))
			assert.Len(t, es[early].pairs, 1, "unused peers cost nothing")
		}
	})
}

func TestUnreachable(t *testing.T) {
	eachNetwork(t, func(t *testing.T, network string) {
		es, addresses := listenAll(t, network, 4)
		outsider := listen(t, network, []byte("another secret"))
		require.NoError(t, es[1].Close())
		es[2].start(2, addresses)
		es[3].start(0, addresses[:1])
		stale := slices.Concat(make([]byte, tokenSize), addresses[2][tokenSize:])
		es[0].start(0, [][]byte{nil, addresses[1], stale, addresses[3], outsider.Address(), {1}, nil})

		for i, want := range []string{"refused", "another endpoint", "turned this endpoint away", "secret", "malformed", "unknown"} {
			es[0].Connect(i + 1)
			c := es[0].next(t)
			assert.Equal(t, i+1, c.peer)
			assert.ErrorContains(t, c.err, want)
		}
		assert.Empty(t, es[2].calls)
		assert.Empty(t, es[3].calls)
	})
}

func TestStrangers(t *testing.T) {
	eachNetwork(t, func(t *testing.T, network string) {
		es, addresses := listenAll(t, network, 2)
		es[0].start(0, addresses)
		es[1].start(1, addresses)

		assert.ErrorIs(t, auth.Dial(es[0].visit(t), []byte("guess"), nil), auth.ErrSecret)
		_, err := es[0].visit(t).Write([]byte("GET / HTTP/1.1\r\n\r\n"))
		require.NoError(t, err)

		oldest := es[0].visit(t)
		for range auth.LobbySize {
			_, err := es[0].visit(t).Read(make([]byte, 1))
			require.NoError(t, err)
		}
		require.NoError(t, oldest.SetDeadline(time.Now().Add(5*time.Second)))
		_, err = io.ReadAll(oldest)
		assert.NoError(t, err, "a full lobby turns the oldest away")

		es[1].Connect(0)
		assert.Equal(t, call{peer: 1}, es[0].next(t))
		assert.Equal(t, call{peer: 0}, es[1].next(t))
	})
}

// The acceptor gives up on the dialler, then has it yield, and then dies.
func TestDiallerPersistsUntilPeerIsGone(t *testing.T) {
	l, address := impostor(t)
	e := listen(t, "tcp", secret)
	e.start(1, [][]byte{address, e.Address()})
	e.Connect(0)

	conn, err := l.Accept()
	require.NoError(t, err)
	conn.Close()

	conn, err = l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	l.Close()
	_, err = auth.Accept(conn, secret)
	require.NoError(t, err)
	assert.Empty(t, e.calls)
	_, err = conn.Write([]byte{yield})
	require.NoError(t, err)
	assert.ErrorIs(t, e.next(t).err, syscall.ECONNREFUSED)
}

func TestCloseEndsDialToSilentPeer(t *testing.T) {
	l, address := impostor(t)
	e := listen(t, "tcp", secret)
	e.start(0, [][]byte{e.Address(), address, address})
	e.Connect(1)
	conn, err := l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, e.Close())
	e.Connect(2)
	assert.Empty(t, e.calls)
}

func TestAnotherWireVersionIsNamed(t *testing.T) {
	l, address := impostor(t)
	e := listen(t, "tcp", secret)
	e.start(0, [][]byte{e.Address(), address})
	e.Connect(1)
	conn, err := l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(append([]byte("gompi\x63"), make([]byte, 16)...))
	require.NoError(t, err)
	assert.Regexp(t, l.Addr().String()+`: .*wire version 99 and this program version \d`, e.next(t).err)
}

func TestListen(t *testing.T) {
	places, ok := parsePlaces(listen(t, "tcp", secret).address[tokenSize:])
	require.True(t, ok)
	require.Len(t, places, 1)
	assert.True(t, places[0].Addr().IsLoopback())
	_, err := ListenTCP(transport.Config{})
	assert.ErrorContains(t, err, "secret is empty")
}

func FuzzParsePlaces(f *testing.F) {
	f.Add(appendPlaces(nil, []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:7"), netip.MustParseAddrPort("[2001:db8::1]:7")}))
	f.Add([]byte{0, 7, 16, 1, 2, 3, 4})
	f.Fuzz(func(t *testing.T, b []byte) {
		if places, ok := parsePlaces(b); ok {
			require.Equal(t, b, appendPlaces(nil, places))
		}
	})
}

func TestInbox(t *testing.T) {
	var b Inbox[int]
	b.Put(1)
	b.Put(2)
	assert.True(t, b.Pending())
	assert.Equal(t, []int{1, 2}, b.Take())
	assert.False(t, b.Pending())
	assert.Empty(t, b.Take())
}
