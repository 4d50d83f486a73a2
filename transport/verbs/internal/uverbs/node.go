//go:build linux

package uverbs

import (
	"os"

	"golang.org/x/sys/unix"
)

// A Node is an open character device, or a test's model of one.
type Node interface {
	// Ioctl runs the command whose header lies, pinned, at addr.
	Ioctl(addr uint64) error
	// Map maps memory that the driver offers at offset. The caller unmaps it.
	Map(offset uint64, size int) ([]byte, error)
	Close() error
}

// OpenNode opens the character device at path.
func OpenNode(path string) (Node, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return file(fd), nil
}

type file int

func (f file) Ioctl(addr uint64) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(f), verbsIoctl, uintptr(addr)); errno != 0 {
		return errno
	}
	return nil
}

func (f file) Map(offset uint64, size int) ([]byte, error) {
	mem, err := unix.Mmap(int(f), int64(offset), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return mem, os.NewSyscallError("mmap", err)
}

func (f file) Close() error { return os.NewSyscallError("close", unix.Close(int(f))) }
