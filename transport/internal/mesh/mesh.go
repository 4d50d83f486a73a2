// Package mesh joins each pair of endpoints by one authenticated stream
// connection, made on first use.
//
// After the handshake of package auth, in which the dialler names itself and
// its target, the acceptor sends a one-byte verdict. A connection reaches the
// back end only once it is kept, so no application byte is ever lost with a
// discarded one. When both sides dial at once, the lower endpoint's connection
// is kept.
//
// Nothing here times a genuine peer out: it may be stopped for as long as it
// likes. A peer is unreachable when nothing listens at its address, or what
// listens there is not that peer.
package mesh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"

	"github.com/gompi/gompi/transport"
)

// An address is a random token, which tells a mesh from a later one on the same
// port, followed by the listener's address as text.
const tokenSize = 8

// The acceptor's verdicts.
const (
	keep    = 'K' // This is the pair's connection.
	yield   = 'Y' // The acceptor is dialling too, and its connection wins.
	refuse  = 'R' // The pair is settled, or the dialler is not in the job.
	mistake = 'M' // The acceptor is not the dialler's target.
)

// The state of a pair only ever grows.
type state uint8

const (
	unused  state = iota
	dialing       // This side dials until the pair is settled.
	settled       // Whoever set this calls ready.
)

// A Mesh is one endpoint's side of all its connections. Its methods are safe
// for concurrent use.
type Mesh struct {
	network  string
	secret   []byte
	address  []byte
	listener net.Listener
	lobby    lobby

	ctx     context.Context // Ends at Close, which closes every connection.
	cancel  context.CancelFunc
	running sync.WaitGroup

	started chan struct{} // Closed once the next three are set.
	self    int
	peers   transport.Peers
	ready   func(peer int, conn net.Conn, err error)

	mu    sync.Mutex // Also orders Connect's goroutines before Close's wait.
	pairs map[int]state
}

// Listen opens an endpoint. The network is "unix", for a socket in Linux's
// abstract namespace, which leaves no file, or "tcp", for a loopback port.
func Listen(network string, secret []byte) (*Mesh, error) {
	var local string
	switch {
	case len(secret) == 0:
		return nil, errors.New("listen for peers: the job's secret is empty")
	case network == "tcp":
		local = "127.0.0.1:0"
	case network == "unix" && runtime.GOOS == "linux":
		local = "@gompi-" + rand.Text()
	default:
		return nil, fmt.Errorf("listen for peers: network %q on %s: %w", network, runtime.GOOS, errors.ErrUnsupported)
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network, local)
	if err != nil {
		return nil, err
	}
	m := &Mesh{
		network:  network,
		secret:   secret,
		address:  []byte(rand.Text()[:tokenSize] + listener.Addr().String()),
		listener: listener,
		started:  make(chan struct{}),
		pairs:    make(map[int]state),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.running.Go(m.listen)
	return m, nil
}

// Address is what other endpoints need to reach this one.
func (m *Mesh) Address() []byte { return m.address }

// Start gives the endpoint its number. It is called once, before Connect. Peers
// that dialled earlier have been waiting for it.
//
// The mesh calls ready at most once per peer, whichever side dialled, on a
// goroutine of its own. It passes a [*net.UnixConn] or [*net.TCPConn], or the
// reason why the peer cannot be reached. Ready may block on conn, which is
// closed when ready returns or the mesh closes.
func (m *Mesh) Start(self int, peers transport.Peers, ready func(peer int, conn net.Conn, err error)) {
	m.self, m.peers, m.ready = self, peers, ready
	close(m.started)
}

// Connect sees to it that ready is, or has been, called for peer, unless the
// mesh closes first. It never blocks, and is cheap to repeat.
func (m *Mesh) Connect(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pairs[peer] == unused && m.ctx.Err() == nil {
		m.pairs[peer] = dialing
		m.running.Go(func() { m.dial(peer) })
	}
}

// Close closes the listener and all connections, and waits for every call of
// ready to return. It may be repeated, but not called from ready.
func (m *Mesh) Close() error {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	err := m.listener.Close()
	m.running.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// own ties conn to the mesh's life. The function that it returns closes conn.
func (m *Mesh) own(conn net.Conn) (release func()) {
	stop := context.AfterFunc(m.ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}
