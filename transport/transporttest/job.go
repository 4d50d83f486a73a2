package transporttest

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// settle is how long a case waits for something that should not happen, or for
// another goroutine to fall asleep. If that is too short, the case proves less;
// it never fails for it.
const settle = 10 * time.Millisecond

// A job is the state of one case. It stands in for the [testing.T] in
// assertions, from any goroutine: the first failure stops them all.
type job struct {
	t       *testing.T
	backend transport.Backend

	// What endpoints are opened with. A case may change these first.
	pool   packetpool.Config
	inline int
	secret string

	endpoints []*endpoint // By number.
	cleanups  []func() error
	mayGoDown bool // Otherwise a report of a peer down is a failure.

	renewed atomic.Bool // Set with each new set of endpoints, cleared by the watchdog.
	failed  chan struct{}
	fail    sync.Once
}

func newJob(t *testing.T, backend transport.Backend) *job {
	return &job{
		t:       t,
		backend: backend,
		pool:    packetpool.Config{PacketSize: 8<<10 + transport.PacketOverhead, Limit: 2048, Reserve: 512},
		inline:  -1,
		secret:  "the secret of this job, no other",
		failed:  make(chan struct{}),
	}
}

func (j *job) Errorf(format string, args ...any) {
	j.t.Helper()
	j.t.Errorf(format, args...)
	j.fail.Do(func() { close(j.failed) })
}

func (j *job) FailNow() { runtime.Goexit() }

func (j *job) stopped() bool {
	select {
	case <-j.failed:
		return true
	default:
		return false
	}
}

// check ends the calling goroutine if the case has failed.
func (j *job) check() {
	if j.stopped() {
		j.FailNow()
	}
}

// config makes the resources of one of so many ranks.
func (j *job) config(ranks int) transport.Config {
	pool, err := packetpool.New(j.pool)
	require.NoError(j, err)
	heap := sharedmem.NewHeap()
	j.cleanups = append(j.cleanups, pool.Close, heap.Close)
	return transport.Config{
		Secret:    []byte(j.secret),
		Packets:   pool,
		Heap:      heap,
		Inline:    j.inline,
		HostRanks: ranks,
		Notice:    func(text string) { j.t.Log("notice:", text) },
	}
}

// open adds an endpoint, numbered after the others.
func (j *job) open(c transport.Config) {
	dev, err := j.backend.Open(c)
	require.NoError(j, err)
	j.endpoints = append(j.endpoints, newEndpoint(j, dev, c))
}

// openAll replaces the job's endpoints by n that have not started.
func (j *job) openAll(n int) []*endpoint {
	j.finish()
	for range n {
		j.open(j.config(n))
	}
	return j.endpoints
}

// startAll replaces the job's endpoints by n that have started.
func (j *job) startAll(n int) []*endpoint {
	for _, e := range j.openAll(n) {
		e.start()
	}
	return j.endpoints
}

// pair replaces the job's endpoints by two that are connected.
func (j *job) pair() (a, b *endpoint) {
	es := j.startAll(2)
	j.exchange(es[0], es[1])
	return es[0], es[1]
}

// exchange passes a message each way, polling only these two endpoints.
func (j *job) exchange(a, b *endpoint) {
	there, back := a.stream(b, 1, 8), b.stream(a, 1, 8)
	j.drive(there, a, b)
	j.drain(a, b)
	j.drive(back, a, b)
	j.drain(a, b)
}

// finish closes the endpoints and frees what they used.
func (j *job) finish() {
	for _, e := range j.endpoints {
		e.close()
	}
	for _, cleanup := range j.cleanups {
		assert.NoError(j, cleanup())
	}
	j.endpoints, j.cleanups = nil, nil
	j.renewed.Store(true)
}

// drive polls endpoints on this goroutine until t is complete.
func (j *job) drive(t task, endpoints ...*endpoint) {
	var backoff spin.Backoff
	for j.check(); !t(); j.check() {
		for _, e := range endpoints {
			if e.poll() {
				backoff = spin.Backoff{}
			}
		}
		backoff.Wait()
	}
}

// drain polls endpoints until all that they have sent each other has arrived.
func (j *job) drain(endpoints ...*endpoint) {
	j.drive(func() bool {
		for _, from := range endpoints {
			for _, to := range endpoints {
				if to.peer(from).received < from.peer(to).sent {
					return false
				}
			}
		}
		return true
	}, endpoints...)
}

// tasks gives each endpoint its part. With a nil one, it only serves the others.
type tasks map[*endpoint]task

// together gives each endpoint a goroutine until all tasks are complete. They
// sleep whenever their devices allow, so a lost wake-up hangs them.
func (j *job) together(parts tasks) {
	var incomplete atomic.Int32
	incomplete.Store(int32(len(parts)))
	complete := make(chan struct{})
	var wg sync.WaitGroup
	for e, t := range parts {
		wg.Go(func() {
			if t != nil {
				e.await(t)
			}
			if incomplete.Add(-1) == 0 {
				close(complete)
			}
			e.await(func() bool { return incomplete.Load() == 0 || e.closed })
		})
	}
	select {
	case <-complete:
	case <-j.failed:
	}
	for e := range parts {
		e.dev.Wake()
	}
	wg.Wait()
	j.check()
}

// sleeper starts one Sleep with no timeout. The task is complete when it ends.
func (j *job) sleeper(e *endpoint) (awake task) {
	var woke atomic.Bool
	go func() {
		e.dev.Sleep(0)
		woke.Store(true)
	}()
	return woke.Load
}
