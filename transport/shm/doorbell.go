//go:build linux

package shm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A doorbell is a device's own eventfd, on which it sleeps in Go's netpoller.
// Its methods are safe at any time, also after close.
type doorbell struct {
	file *os.File
	fd   int
}

// chime is what rings an eventfd, in either byte order.
var chime = []byte{0: 1, 7: 0}

func newDoorbell() (doorbell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return doorbell{}, os.NewSyscallError("eventfd", err)
	}
	return doorbell{os.NewFile(uintptr(fd), "doorbell"), fd}, nil
}

// The errors below are timeouts, or mean that the bell is closed.

func (b doorbell) ring() { _, _ = b.file.Write(chime) }

func (b doorbell) wait(timeout time.Duration) {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = b.file.SetReadDeadline(deadline)
	var count [8]byte
	_, _ = b.file.Read(count[:])
}

func (b doorbell) close() error { return b.file.Close() }
