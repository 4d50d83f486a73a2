//go:build linux

package verbs

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// maxHold is how long a held message waits before it ends a sleep.
const maxHold = 100 * time.Microsecond

// A bell is what a device's sleeper waits on.
type bell struct {
	rung    chan struct{}
	closing chan struct{}
	timeout *time.Timer // The sleeper's.

	// The alarm is a timerfd, because Go's timers can be a millisecond late.
	alarm     int
	alarmSet  atomic.Bool
	stopAlarm func()
}

func newBell() (*bell, error) {
	alarm, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	b := &bell{rung: make(chan struct{}, 1), closing: make(chan struct{}), timeout: time.NewTimer(0), alarm: alarm}
	expirations := make([]byte, 8)
	b.stopAlarm, err = provider.Watch(alarm, func() bool {
		if _, err := unix.Read(alarm, expirations); err == nil {
			b.alarmSet.Store(false)
			b.Wake()
		}
		return false
	})
	if err != nil {
		unix.Close(alarm)
		return nil, err
	}
	return b, nil
}

func (b *bell) Sleep(timeout time.Duration) {
	var expired <-chan time.Time
	if timeout != 0 {
		b.timeout.Reset(timeout)
		defer b.timeout.Stop()
		expired = b.timeout.C
	}
	select {
	case <-b.rung:
	case <-b.closing:
	case <-expired:
	}
}

func (b *bell) Wake() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

// setAlarm ends a sleep within maxHold. An alarm is never cancelled, so a stream
// of held messages costs one system call in that time.
func (b *bell) setAlarm() {
	if b.alarmSet.Swap(true) {
		return
	}
	if unix.TimerfdSettime(b.alarm, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(maxHold))}, nil) != nil {
		b.alarmSet.Store(false)
		b.Wake()
	}
}

func (b *bell) closed() bool {
	select {
	case <-b.closing:
		return true
	default:
		return false
	}
}

// silence ends every sleep, for good.
func (b *bell) silence() {
	close(b.closing)
	b.stopAlarm()
	unix.Close(b.alarm)
}
