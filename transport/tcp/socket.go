package tcp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/racesync"
)

var errHungUp = fmt.Errorf("the peer closed the connection: %w", io.EOF)

// A socket is a non-blocking descriptor that Go's netpoller does not know.
type socket int

// detach returns a socket that outlives conn.
func detach(conn *net.TCPConn) (socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, os.NewSyscallError("dup", dupErr)); err != nil {
		return 0, err
	}
	return socket(fd), nil
}

// send writes as much of its arguments as the socket takes, which may be nothing.
func (s socket) send(first, second, third []byte) (int, error) {
	racesync.Publish()
	n, errno := s.gather(first, second, third)
	if errno != 0 {
		return 0, failure("write", errno)
	}
	return n, nil
}

// receive fills first and then second, which is not empty, with what has
// arrived. That may be nothing.
func (s socket) receive(first, second []byte) (int, error) {
	n, errno := s.scatter(first, second)
	if errno != 0 {
		return 0, failure("read", errno)
	}
	racesync.Observe()
	if n == 0 {
		return 0, errHungUp
	}
	return n, nil
}

// failure returns nil if the call is only to be repeated later.
func failure(call string, errno unix.Errno) error {
	if errno == unix.EAGAIN || errno == unix.EINTR {
		return nil
	}
	return os.NewSyscallError(call, errno)
}

// shutdown ends the output. It fails only if that has ended already.
func (s socket) shutdown() { _ = unix.Shutdown(int(s), unix.SHUT_WR) }

func (s socket) close() { unix.Close(int(s)) }
