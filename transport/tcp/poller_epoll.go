//go:build linux && !gompi_poll

package tcp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A held message falls due after a delay between these two. Setting a timer is
// dear, so one that is already running serves if it has the minimum left.
const minHold, maxHold = 40 * time.Microsecond, 120 * time.Microsecond

// A poller tells which sockets are ready, and sleeps until one is.
//
// The sleeper waits in Go's netpoller for the outer epoll instance, which holds
// an eventfd, a timerfd and the inner instance with the sockets. The first two
// are edge-triggered, and so need never be read. The last is one-shot: traffic
// reaches the netpoller only after arm.
//
// The device serialises all methods except sleep and wake.
type poller struct {
	inner, outer, timer int

	raw    [scanBatch]unix.EpollEvent
	events [scanBatch]event

	origin time.Time
	due    time.Duration // When the timer fires, from origin; zero if it is off.
	asked  time.Duration // When setAlarm was last called.
	rapid  bool          // That call closely followed another.

	// The sleeper's.
	file    *os.File // Owns outer.
	conn    syscall.RawConn
	collect func(uintptr) bool
	lapsed  bool
	timed   bool // The file has a deadline.

	mu   sync.RWMutex
	bell int // The eventfd; negative once closed.
}

func newPoller() (*poller, error) {
	p := &poller{origin: time.Now()}
	var errs [4]error
	p.inner, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.outer, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.bell, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	p.timer, errs[3] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	err := cmp.Or(
		cmp.Or(errs[:]...),
		control(p.outer, unix.EPOLL_CTL_ADD, p.inner, unix.EPOLLONESHOT, p.inner),
		control(p.outer, unix.EPOLL_CTL_ADD, p.bell, unix.EPOLLIN|unix.EPOLLET, p.bell),
		control(p.outer, unix.EPOLL_CTL_ADD, p.timer, unix.EPOLLIN|unix.EPOLLET, p.timer),
		unix.SetNonblock(p.outer, true), // Which has the file join the netpoller.
	)
	p.file = os.NewFile(uintptr(p.outer), "epoll")
	if err == nil {
		err = p.file.SetReadDeadline(time.Time{}) // Fails if it did not join.
	}
	if err == nil {
		p.conn, err = p.file.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("set up epoll: %w", err)
	}
	p.collect = p.woken
	return p, nil
}

func control(epoll, op, fd int, events uint32, tag int) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(tag)}))
}

// watch changes the interest in peer's socket.
func (p *poller) watch(s socket, peer int, had, want interest) error {
	op, events := unix.EPOLL_CTL_MOD, uint32(unix.EPOLLIN)
	switch {
	case had == 0:
		op = unix.EPOLL_CTL_ADD
	case want == 0:
		op = unix.EPOLL_CTL_DEL
	}
	if want&writable != 0 {
		events |= unix.EPOLLOUT
	}
	return control(p.inner, op, int(s), events, peer)
}

// scan returns sockets that are ready, each in its turn if they are many.
func (p *poller) scan() []event {
	events := p.events[:epollReady(p.inner, p.raw[:])]
	for i := range events {
		events[i] = event{peer: int(p.raw[i].Fd)}
		if p.raw[i].Events&^unix.EPOLLOUT != 0 {
			events[i].ready |= readable
		}
		if p.raw[i].Events&unix.EPOLLOUT != 0 {
			events[i].ready |= writable
		}
	}
	return events
}

// arm lets a ready socket end one sleep. Nothing is held at this time.
func (p *poller) arm() {
	p.stopAlarm()
	if control(p.outer, unix.EPOLL_CTL_MOD, p.inner, unix.EPOLLIN|unix.EPOLLONESHOT, p.inner) != nil {
		p.wake()
	}
}

// setAlarm ends a sleep when a message that is held now falls due.
func (p *poller) setAlarm() {
	now := time.Since(p.origin)
	p.asked, p.rapid = now, now-p.asked < maxHold
	if p.due-now < minHold {
		p.due = now + maxHold
		p.setTimer(maxHold)
	}
}

// idleAlarm says that nothing is held. While bursts follow each other rapidly,
// the timer is left running for as long as it could serve the next.
func (p *poller) idleAlarm() {
	if p.due != 0 && (!p.rapid || p.due-time.Since(p.origin) < minHold) {
		p.stopAlarm()
	}
}

func (p *poller) stopAlarm() {
	if p.due != 0 {
		p.due = 0
		p.setTimer(0)
	}
}

func (p *poller) setTimer(d time.Duration) {
	if unix.TimerfdSettime(p.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) != nil {
		p.wake()
	}
}

// sleep reports whether it used up the last arm.
func (p *poller) sleep(timeout time.Duration) (lapsed bool) {
	if timeout != 0 || p.timed {
		var deadline time.Time
		if p.timed = timeout != 0; p.timed {
			deadline = time.Now().Add(timeout)
		}
		_ = p.file.SetReadDeadline(deadline) // If the file is closed, Read returns at once.
	}
	p.lapsed = false
	_ = p.conn.Read(p.collect) // A timeout or close ends a sleep like any event.
	return p.lapsed
}

// woken takes the outer instance's events and reports whether there were any.
func (p *poller) woken(outer uintptr) bool {
	var events [3]unix.EpollEvent
	n := epollReady(int(outer), events[:])
	for _, e := range events[:n] {
		p.lapsed = p.lapsed || int(e.Fd) == p.inner
	}
	return n > 0
}

func (p *poller) wake() {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.bell >= 0 {
		var one [8]byte
		binary.NativeEndian.PutUint64(one[:], 1)
		_, _ = unix.Write(p.bell, one[:]) // It fails only after 2⁶⁴ calls.
	}
}

func (p *poller) close() {
	p.file.Close()
	unix.Close(p.inner)
	unix.Close(p.timer)
	p.mu.Lock()
	defer p.mu.Unlock()
	unix.Close(p.bell)
	p.bell = -1
}
