package rpc

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a timerfd, because Go's timers can be a millisecond late.
type alarm struct {
	fd   int
	file *os.File
}

// newAlarm returns an alarm that calls ring, on a goroutine of its own.
func newAlarm(ring func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{fd, os.NewFile(uintptr(fd), "timerfd")}
	go func() {
		for expirations := make([]byte, 8); ; ring() {
			if _, err := a.file.Read(expirations); err != nil {
				return
			}
		}
	}()
	return a, nil
}

// set replaces the time at which it rings. That cannot fail before close.
func (a *alarm) set(after time.Duration) {
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(after))}, nil)
}

func (a *alarm) close() { a.file.Close() }
