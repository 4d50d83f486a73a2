package mesh

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

const (
	// lobbySize bounds the descriptors that strangers can tie up.
	lobbySize = 128

	// A listener that cannot accept, as when the process has no descriptors
	// left, closes after so many tries: its peers then fail instead of hanging.
	acceptTries, acceptPause = 200, 50 * time.Millisecond
)

func (m *Mesh) listen() {
	defer m.listener.Close()
	for failures := 0; failures < acceptTries; {
		conn, err := m.listener.Accept()
		switch {
		case err == nil:
			failures = 0
			m.lobby.enter(conn)
			m.running.Go(func() { m.accept(conn) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			failures++
			m.pause(acceptPause)
		}
	}
}

// accept runs the acceptor's side of the handshake and, if the connection is
// kept, ready.
func (m *Mesh) accept(conn net.Conn) {
	defer m.own(conn)()
	hello, err := auth.Accept(conn, m.secret)
	if evicted := m.lobby.leave(conn); evicted || err != nil {
		return
	}
	select {
	case <-m.started:
	case <-m.ctx.Done():
		return
	}
	peer, verdict := m.judge(hello)
	_, err = conn.Write([]byte{verdict})
	switch {
	case verdict != keep || m.ctx.Err() != nil:
	case err != nil:
		m.ready(peer, nil, err)
	default:
		m.ready(peer, conn, nil)
	}
}

// judge decides a connection's fate. The verdict keep settles the pair.
func (m *Mesh) judge(hello []byte) (peer int, verdict byte) {
	if len(hello) < 4 || !bytes.Equal(hello[4:], m.address) {
		return 0, mistake
	}
	peer = int(binary.BigEndian.Uint32(hello))
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case peer < 0 || peer >= m.peers.Bound || peer == m.self || m.pairs[peer] == settled:
		return peer, refuse
	case m.pairs[peer] == dialing && m.self < peer:
		return peer, yield
	}
	m.pairs[peer] = settled
	return peer, keep
}

// A lobby holds the connections that have yet to prove the secret. When it is
// full, the oldest is closed; a genuine peer then dials again.
type lobby struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (l *lobby) enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) == lobbySize {
		l.conns[0].Close()
		l.conns = slices.Delete(l.conns, 0, 1)
	}
	l.conns = append(l.conns, conn)
}

func (l *lobby) leave(conn net.Conn) (evicted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.conns, conn)
	if i >= 0 {
		l.conns = slices.Delete(l.conns, i, i+1)
	}
	return i < 0
}
