//go:build linux && !gompi_poll

package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls blocks, so they bypass the scheduler. With one buffer,
// sendto and recvfrom spare the kernel the import of a message header.

func (s socket) gather(first, second, third []byte) (int, unix.Errno) {
	if len(second)+len(third) == 0 {
		return s.transfer(unix.SYS_SENDTO, first)
	}
	return s.transferVectors(unix.SYS_SENDMSG, first, second, third)
}

func (s socket) scatter(first, second []byte) (int, unix.Errno) {
	if len(first) == 0 {
		return s.transfer(unix.SYS_RECVFROM, second)
	}
	return s.transferVectors(unix.SYS_RECVMSG, first, second, nil)
}

func (s socket) transfer(call uintptr, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func (s socket) transferVectors(call uintptr, first, second, third []byte) (int, unix.Errno) {
	vectors := [...]unix.Iovec{vector(first), vector(second), vector(third)}
	header := unix.Msghdr{Iov: &vectors[0]}
	header.SetIovlen(len(vectors))
	n, _, errno := unix.RawSyscall(call, uintptr(s), uintptr(unsafe.Pointer(&header)), unix.MSG_NOSIGNAL)
	return int(n), errno
}

func vector(b []byte) unix.Iovec {
	v := unix.Iovec{Base: unsafe.SliceData(b)}
	v.SetLen(len(b))
	return v
}

// epollReady fills events with what is ready now, and returns their number.
func epollReady(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
