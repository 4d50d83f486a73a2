package provider

import (
	"os"

	"golang.org/x/sys/unix"
)

// Watch calls next whenever an event descriptor is readable, and again while
// it reports that it took an event. It waits in Go's netpoller, so it costs a
// goroutine but no thread. It makes fd non-blocking, and leaves it to the
// caller to close. Once stop has returned, next is not running and never will.
func Watch(fd int, next func() bool) (stop func(), err error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(own), "rdma events")
	raw, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Only closing the file ends the read.
		_ = raw.Read(func(uintptr) bool {
			for next() {
			}
			return false
		})
	}()
	return func() {
		file.Close()
		<-done
	}, nil
}
