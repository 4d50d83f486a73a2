//go:build !linux || gompi_poll

package tcp

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A poller tells which sockets are ready, and sleeps until one is, with nothing
// but poll(2). A sleeper occupies a thread, and a scan visits every connection.
//
// The device serialises all methods except sleep and wake.
type poller struct {
	peers  []int // The peer of each of fds.
	next   int   // Where the next scan starts.
	events [scanBatch]event

	// The sleeper holds this, which keeps the pipe open.
	sleeping sync.Mutex
	snapshot []unix.PollFd

	mu     sync.Mutex
	fds    []unix.PollFd
	armed  bool
	woken  bool
	closed bool
	rung   bool     // The pipe holds a byte, which has the sleeper look at the above.
	r, w   *os.File // The pipe.
}

func newPoller() (*poller, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("set up poll: %w", err)
	}
	return &poller{r: r, w: w}, nil
}

// update changes what the sleeper waits for.
func (p *poller) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	change()
	if !p.rung {
		p.rung = true
		_, _ = p.w.Write([]byte{0}) // An open, empty pipe takes it.
	}
}

// watch changes the interest in peer's socket.
func (p *poller) watch(s socket, peer int, had, want interest) error {
	fd := unix.PollFd{Fd: int32(s), Events: unix.POLLIN}
	if want&writable != 0 {
		fd.Events |= unix.POLLOUT
	}
	p.update(func() {
		switch i := slices.Index(p.peers, peer); {
		case had == 0:
			p.fds, p.peers = append(p.fds, fd), append(p.peers, peer)
		case want == 0:
			p.fds, p.peers = slices.Delete(p.fds, i, i+1), slices.Delete(p.peers, i, i+1)
		default:
			p.fds[i] = fd
		}
	})
	return nil
}

// scan returns sockets that are ready, each in its turn if they are many.
func (p *poller) scan() []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.events[:0]
	if n, _ := unix.Poll(p.fds, 0); n <= 0 {
		return events
	}
	for left := len(p.fds); left > 0 && len(events) < scanBatch; left-- {
		p.next = (p.next + 1) % len(p.fds)
		e, got := event{peer: p.peers[p.next]}, p.fds[p.next].Revents
		if got&^unix.POLLOUT != 0 {
			e.ready |= readable
		}
		if got&unix.POLLOUT != 0 {
			e.ready |= writable
		}
		if e.ready != 0 {
			events = append(events, e)
		}
	}
	return events
}

// arm lets a ready socket end one sleep.
func (p *poller) arm() { p.update(func() { p.armed = true }) }

// setAlarm ends a sleep at once: poll's timeout is too coarse for a held message.
func (p *poller) setAlarm() { p.wake() }

func (p *poller) idleAlarm() {}

func (p *poller) wake() { p.update(func() { p.woken = true }) }

// sleep reports whether it used up the last arm.
func (p *poller) sleep(timeout time.Duration) (lapsed bool) {
	p.sleeping.Lock()
	defer p.sleeping.Unlock()
	deadline := time.Now().Add(timeout)
	for p.prepare() {
		millis := -1
		if timeout != 0 {
			left := time.Until(deadline)
			if left <= 0 {
				break
			}
			millis = int(min(left.Milliseconds()+1, math.MaxInt32))
		}
		n, err := unix.Poll(p.snapshot, millis)
		if err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
		if n > 0 && p.snapshot[0].Revents == 0 {
			p.mu.Lock()
			p.armed = false
			p.mu.Unlock()
			return true
		}
	}
	return false
}

// prepare takes a snapshot of what to wait for, or reports that the sleep is over.
func (p *poller) prepare() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.woken || p.closed {
		p.woken = false
		return false
	}
	if p.rung {
		p.rung = false
		_, _ = p.r.Read(make([]byte, 1)) // The byte is there.
	}
	p.snapshot = append(p.snapshot[:0], unix.PollFd{Fd: int32(p.r.Fd()), Events: unix.POLLIN})
	if p.armed {
		p.snapshot = append(p.snapshot, p.fds...)
	}
	return true
}

func (p *poller) close() {
	p.update(func() { p.closed = true })
	p.sleeping.Lock()
	defer p.sleeping.Unlock()
	p.r.Close()
	p.w.Close()
}
