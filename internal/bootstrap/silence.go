package bootstrap

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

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
