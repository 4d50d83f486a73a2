package bootstrap

import (
	"crypto/rand"
	"net"

	"golang.org/x/sys/unix"
)

const controlNetwork = "unix"

// controlAddress is in the abstract name space, which has no files.
func controlAddress() string { return "@gompi-" + rand.Text() }

// admitSiblings lets the launcher at the other end of conn, and so its other
// descendants, copy to and from this process where Yama would forbid it. The
// kernel supplies the launcher's id, which is thus right in any name space.
// Errors, such as EINVAL without Yama, are dropped: shm probes what works.
func admitSiblings(conn net.Conn) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && peer.Pid > 0 {
			_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(peer.Pid), 0, 0, 0)
		}
	})
}
