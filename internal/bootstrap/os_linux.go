package bootstrap

import (
	"crypto/rand"
	"math/big"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const controlNetwork = "unix"

// controlAddress is in the abstract name space, which has no files.
func controlAddress() string { return "@gompi-" + rand.Text() }

// control runs f on the descriptor of a connection, if it has one.
func control(conn net.Conn, f func(fd int)) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { f(int(fd)) }) // It may be closed already.
		}
	}
}

// PeerProcess returns the id of the process at the other end of a Unix socket,
// or zero. The kernel supplies it, so it is right in any name space.
func PeerProcess(conn net.Conn) (pid int) {
	control(conn, func(fd int) {
		if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid
}

// limitRetransmission ends a TCP connection whose data stays unacknowledged.
func limitRetransmission(conn net.Conn, limit time.Duration) {
	control(conn, func(fd int) {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds())) // Other sockets need none.
	})
}

// admitSiblings lets a launcher, and so its other descendants, copy to and from
// this process where Yama would forbid it. Process 1 would stand for everybody.
// Errors, such as EINVAL without Yama, are dropped: shm probes what works.
func admitSiblings(launcher int) {
	if launcher > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(launcher), 0, 0, 0)
	}
}

// allowedCPUs returns the process's affinity mask.
func allowedCPUs() *big.Int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return firstCPUs()
	}
	mask := new(big.Int)
	for cpu, left := 0, set.Count(); left > 0; cpu++ {
		if set.IsSet(cpu) {
			mask.SetBit(mask, cpu, 1)
			left--
		}
	}
	return mask
}
