package mesh

import (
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

var errYield = errors.New("the peer's own connection wins")

// dial tries to reach peer until the pair is settled. It keeps trying after it
// was told to yield, because the peer may die before its connection arrives.
func (m *Mesh) dial(peer int) {
	for pause := minPause; m.unsettled(peer); pause = min(2*pause, maxPause) {
		err := m.attempt(peer)
		if err == nil {
			return
		}
		if !transient(err) {
			m.settle(peer, nil, err)
			return
		}
		m.pause(pause + rand.N(pause))
	}
}

// attempt dials once. If the connection is kept, it runs ready.
func (m *Mesh) attempt(peer int) error {
	address := m.peers.Address(peer)
	if len(address) <= tokenSize {
		return fmt.Errorf("malformed address %q", address)
	}
	remote := string(address[tokenSize:])
	conn, err := new(net.Dialer).DialContext(m.ctx, m.network, remote)
	if err != nil {
		return err
	}
	defer m.own(conn)()
	if err := m.introduce(conn, address); err != nil {
		return fmt.Errorf("connect to %s: %w", remote, err)
	}
	m.settle(peer, conn, nil)
	return nil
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
