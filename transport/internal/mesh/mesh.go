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
// likes. A peer is unreachable when, at each of its addresses, nothing listens,
// what listens is not that peer, or no host answers.
package mesh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/transport"
)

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
	// tcp is nil for Unix sockets.
	tcp     *hostnet.Network
	secret  []byte
	address []byte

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

// ListenUnix opens an endpoint in Linux's abstract namespace, which leaves no file.
func ListenUnix(secret []byte) (*Mesh, error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("listen for peers: abstract sockets on %s: %w", runtime.GOOS, errors.ErrUnsupported)
	}
	name := "@gompi-" + rand.Text()
	listener, err := net.Listen("unix", name)
	if err != nil {
		return nil, err
	}
	return serve(listener, nil, secret, []byte(name))
}

// ListenTCP opens an endpoint on a free port.
func ListenTCP(c transport.Config) (*Mesh, error) {
	network := &hostnet.Network{Outside: c.SpansHosts, Interface: c.Interface, Silence: c.Silence}
	listener, addresses, err := network.Listen(0)
	if err != nil {
		return nil, err
	}
	return serve(listener, network, c.Secret, appendPlaces(nil, addresses))
}

func serve(listener net.Listener, tcp *hostnet.Network, secret, place []byte) (*Mesh, error) {
	if len(secret) == 0 {
		return nil, errors.Join(errors.New("listen for peers: the job's secret is empty"), listener.Close())
	}
	m := &Mesh{
		tcp:     tcp,
		secret:  secret,
		address: append([]byte(rand.Text()[:tokenSize]), place...),
		started: make(chan struct{}),
		pairs:   make(map[int]state),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.running.Go(func() { auth.Serve(m.ctx, listener, secret, m.accept) })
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
	m.running.Wait()
	return nil
}

// own ties conn to the mesh's life. The function that it returns closes conn.
func (m *Mesh) own(conn net.Conn) (release func()) {
	stop := context.AfterFunc(m.ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}
