package mesh

import (
	"bytes"
	"encoding/binary"
	"net"
)

// accept judges a connection that has proved the secret and, if it is kept, runs
// ready.
func (m *Mesh) accept(conn net.Conn, hello []byte) {
	select {
	case <-m.started:
	case <-m.ctx.Done():
		return
	}
	peer, verdict := m.judge(hello)
	_, err := conn.Write([]byte{verdict})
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
	if len(hello) < 4 || !bytes.Equal(hello[4:], m.address[:tokenSize]) {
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
