package hostnet

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// tuneLoopback picks the plainest congestion control for a socket on loopback, where
// there is no congestion and pacing only costs time. It must come before the socket
// connects: once BBR has started, the pacing stays.
func tuneLoopback(_, address string, socket syscall.RawConn) error {
	if a, _ := netip.ParseAddrPort(address); !a.Addr().IsLoopback() {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // Or the system's stays.
	})
}
