package progress

import (
	"fmt"
	"maps"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hang"
	"github.com/gompi/gompi/matching"
)

// A hearing finds out what a rank's goroutines wait for, although no wait keeps a
// record. The summons wakes every waiter, which finds its wait unfinished and parks
// again. From then on, whoever parks signs in first, with its stack and requests.
type hearing struct {
	// summons is closed once summoned is set.
	summoned atomic.Bool
	summons  chan struct{}

	mu      sync.Mutex
	present map[*witness]bool
}

// A witness is a parked goroutine. One that waits for a queue has no requests.
type witness struct {
	stack    hang.Stack
	requests []Request
}

// attend returns the channel that must wake a caller who is about to park. During
// a hearing it signs the caller in instead, until dismiss.
func (h *hearing) attend(n int, request func(int) Request) (<-chan struct{}, *witness) {
	if !h.summoned.Load() {
		return h.summons, nil
	}
	w := &witness{stack: hang.Callers()}
	for i := range n {
		if r := request(i); r.op != nil {
			w.requests = append(w.requests, r)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.present[w] = true
	return nil, w
}

func (h *hearing) dismiss(w *witness) {
	if w != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.present, w)
	}
}

// testify answers the job's summons, of which there is at most one.
func (e *Engine) testify() {
	h := &e.hearing
	h.present = map[*witness]bool{}
	h.summoned.Store(true)
	close(h.summons)
	early := e.rollCall()
	bootstrap.Testify(e.job, hang.Testify(e.evidence(early, e.rollCall())))
}

// rollCall gives the waiters time to sign in, and returns those that are parked then.
// Dozers hear no summons. One at a desk takes two wake-ups to reach [sleep].
func (e *Engine) rollCall() map[*witness]bool {
	const calls, pause = 5, 20 * time.Millisecond
	for range calls {
		e.eachDevice(func(d *device) {
			d.clearDesks()
			d.eachListed((*op).rouse)
		})
		time.Sleep(pause)
	}
	h := &e.hearing
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.present)
}

// eachListed calls f for the receives and messages of a locked device that are in a
// table. Meanwhile they stay there.
func (d *device) eachListed(f func(*op)) {
	d.engine.eachTable(func(table *matching.Table[*op]) {
		table.Select(func(entry *matching.Entry[*op]) bool {
			if entry.Value.dev == d {
				f(entry.Value)
			}
			return false
		})
	})
}

// The exit statuses of the shell and of timeout.
const quitStatus, timeoutStatus = 128 + int(syscall.SIGQUIT), 124

// watchForHangs asks for an inquest when the rank's time is up, or at SIGQUIT if it
// has the process to itself. It returns what ends the watch.
func (e *Engine) watchForHangs() (stop func()) {
	limit, ownsProcess := e.settings.Timeout, !e.job.Info().InProcess
	if limit == 0 && !ownsProcess {
		return func() {}
	}
	quit, stopped := make(chan os.Signal, 1), make(chan struct{})
	if ownsProcess {
		signal.Notify(quit, syscall.SIGQUIT)
	}
	var expiry <-chan time.Time
	if limit > 0 {
		expiry = time.After(limit)
	}
	e.workers.Go(func() {
		defer signal.Stop(quit) // The next one is Go's again.
		select {
		case <-quit:
			bootstrap.Inquire(e.job, bootstrap.Failure{Code: quitStatus, Cause: "received SIGQUIT"})
		case <-expiry:
			bootstrap.Inquire(e.job, bootstrap.Failure{Code: timeoutStatus, Cause: fmt.Sprint("timed out after ", limit)})
		case <-stopped:
		}
	})
	return func() { close(stopped) }
}
