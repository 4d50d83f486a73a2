package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

// The pause between attempts to reach a peer doubles within these bounds.
const minPause, maxPause = time.Millisecond, 250 * time.Millisecond

// mostHangUps is how often in a row another host may end a handshake. What does so
// for ever is no peer, but a proxy or a firewall.
const mostHangUps = 50

var errYield = errors.New("the peer's own connection wins")

// dial tries to reach peer until the pair is settled. It keeps trying after it
// was told to yield, because the peer may die before its connection arrives.
func (m *Mesh) dial(peer int) {
	outside, hangUps := m.tcp != nil && m.tcp.Outside, 0
	for pause := minPause; m.unsettled(peer); pause = min(2*pause, maxPause) {
		conn, err := m.attempt(m.peers.Address(peer))
		if err == nil {
			defer m.own(conn)()
			m.settle(peer, conn, nil)
			return
		}
		if hangUps++; errors.Is(err, errYield) {
			hangUps = 0
		}
		if !transient(err) || outside && hangUps > mostHangUps {
			if outside {
				err = fmt.Errorf("%w; check firewalls, or set GOMPI_TCP_INTERFACE to a network that joins the hosts", err)
			}
			m.settle(peer, nil, err)
			return
		}
		m.pause(pause + rand.N(pause))
	}
}

// attempt dials an address once, and returns the connection if it is kept.
func (m *Mesh) attempt(address []byte) (net.Conn, error) {
	if address == nil {
		return nil, errors.New("its address is unknown")
	}
	if len(address) <= tokenSize {
		return nil, malformed(address)
	}
	token, place := address[:tokenSize], address[tokenSize:]
	if m.tcp != nil {
		remote, ok := parsePlaces(place)
		if !ok {
			return nil, malformed(address)
		}
		return m.tcp.Dial(m.ctx, remote, func(conn net.Conn) error { return m.introduce(conn, token) })
	}
	conn, err := new(net.Dialer).DialContext(m.ctx, "unix", string(place))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(m.ctx, func() { conn.Close() })()
	if err := m.introduce(conn, token); err != nil {
		conn.Close()
		return nil, fmt.Errorf("dial %s: %w", place, err)
	}
	return conn, nil
}

// introduce runs the dialler's side of the handshake, up to the verdict.
func (m *Mesh) introduce(conn net.Conn, target []byte) error {
	hello := append(binary.BigEndian.AppendUint32(nil, uint32(m.self)), target...)
	if err := auth.Dial(conn, m.secret, hello); err != nil {
		return err
	}
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil {
		return fmt.Errorf("%w: %w", auth.ErrInterrupted, err)
	}
	switch verdict[0] {
	case keep:
		return nil
	case yield:
		return errYield
	case mistake:
		return errors.New("another endpoint listens there")
	default:
		return errors.New("the peer turned this endpoint away")
	}
}

// transient reports whether a live peer could have caused err. If the peer is
// gone instead, the next attempt is refused.
func transient(err error) bool {
	return errors.Is(err, errYield) ||
		errors.Is(err, auth.ErrInterrupted) ||
		// The ways in which a full listen queue shows.
		errors.Is(err, syscall.EAGAIN) ||
		errors.Is(err, syscall.ETIMEDOUT) ||
		errors.Is(err, syscall.ECONNRESET)
}

func (m *Mesh) unsettled(peer int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pairs[peer] != settled && m.ctx.Err() == nil
}

// settle runs ready with the outcome of dialling, unless the peer's connection
// was kept meanwhile or the mesh is closed.
func (m *Mesh) settle(peer int, conn net.Conn, err error) {
	m.mu.Lock()
	first := m.pairs[peer] != settled
	m.pairs[peer] = settled
	m.mu.Unlock()
	if first && m.ctx.Err() == nil {
		m.ready(peer, conn, err)
	}
}

// pause waits for d, or until the mesh closes.
func (m *Mesh) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-m.ctx.Done():
	}
}
