//go:build !linux || gompi_poll

package tcp

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The runtime ignores the SIGPIPE that a write to a closed socket raises.
func (s socket) gather(first, second, third []byte) (int, unix.Errno) {
	return withErrno(unix.Writev(int(s), [][]byte{first, second, third}))
}

func (s socket) scatter(first, second []byte) (int, unix.Errno) {
	return withErrno(unix.Readv(int(s), [][]byte{first, second}))
}

func withErrno(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}
