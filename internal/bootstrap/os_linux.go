package bootstrap

import (
	"crypto/rand"
	"math/big"
	"net"

	"golang.org/x/sys/unix"
)

const controlNetwork = "unix"

// controlAddress is in the abstract name space, which has no files.
func controlAddress() string { return "@gompi-" + rand.Text() }

// serverProcess returns the id of the process at the other end of a Unix socket,
// or zero. The kernel supplies it, so it is right in any name space.
func serverProcess(conn net.Conn) (pid int) {
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return 0
	}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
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
