package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// A tie is a connection to the server in another rank, together with its pulse.
type tie struct {
	net.Conn
	pulse   net.Conn
	peer    int
	silence time.Duration
	silent  atomic.Bool
}

// tieTo makes the pulse first, so that a server never has a member on another host
// that it cannot see vanish.
func tieTo(ctx context.Context, target Target, peer int, h hello, silence time.Duration) (*tie, error) {
	pulse, err := target.Reach(ctx, silence, hello{h.rank, h.size, toPulse}.encode())
	if err != nil {
		return nil, err
	}
	t := &tie{pulse: pulse, peer: peer, silence: silence}
	target.Addresses = []string{pulse.RemoteAddr().String()}
	if t.Conn, err = target.Reach(ctx, silence, h.encode()); err != nil {
		pulse.Close()
		return nil, err
	}
	if near, far := t.LocalAddr().(*net.TCPAddr), t.RemoteAddr().(*net.TCPAddr); near.IP.Equal(far.IP) {
		pulse.Close()
	}
	go func() {
		if awaitSilence(pulse, silence) {
			t.silent.Store(true)
			t.Close()
		}
	}()
	return t, nil
}

func (t *tie) Close() error {
	t.pulse.Close()
	return t.Conn.Close()
}

// mourn blames the peer for the connection's end.
func (t *tie) mourn(err error) Failure {
	if t.silent.Load() {
		err = syscall.ETIMEDOUT
	}
	return Failure{Rank: t.peer, Code: 1, Cause: dropCause(err, t.silence)}
}

// awaitSilence holds a pulse: a second connection between two hosts, which never
// carries data. The kernels then keep it alive by themselves, so it outlasts a
// process that computes or is stopped, and ends on time when a host is gone. On a
// connection with data in flight, they would retransmit for many minutes instead.
//
// It reports whether the pulse ended in silence, rather than by being closed.
func awaitSilence(pulse net.Conn, limit time.Duration) bool {
	limitRetransmission(pulse, limit) // The end of the handshake may still be in flight.
	_, err := pulse.Read(make([]byte, 1))
	return isSilence(err)
}

// isSilence also knows the errors that a timeout takes from a router's message.
func isSilence(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}

// dropCause describes a rank whose connection has ended with err.
func dropCause(err error, silence time.Duration) string {
	if isSilence(err) {
		return "its host " + SilentFor(silence)
	}
	return "closed its control connection without leaving the job" + detail(err)
}

// SilentFor completes a sentence about a host that has stopped answering.
func SilentFor(limit time.Duration) string {
	return fmt.Sprintf("has stopped answering (%s=%v)", SilenceVariable, limit)
}
