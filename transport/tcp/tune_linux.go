package tcp

import "golang.org/x/sys/unix"

// tuneLoopback picks the plainest congestion control, which any user may.
// Loopback has no congestion, and pacing, as by BBR, only costs bandwidth.
// The system's choice stays if this fails.
func tuneLoopback(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
}
