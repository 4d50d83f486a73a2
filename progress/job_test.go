package progress

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
)

var raw = &Type{Name: "byte", Size: 1}

// newJob starts ranks in this process, and ends them with the test.
func newJob(tb testing.TB, ranks int, opts ...Option) []*Engine {
	engines, err := InProcess(ranks, opts...)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_ = engines[0].Abort(1, "the test is over")
		var wg sync.WaitGroup
		for _, e := range engines {
			wg.Go(func() { _ = e.Close() })
		}
		wg.Wait()
	})
	return engines
}

// everyone returns e's end of the job's nth channel of all ranks.
func everyone(e *Engine, n int) *Channel {
	g := Group{Rank: e.Rank()}
	for rank := range int32(e.Size()) {
		g.Members = append(g.Members, rank)
	}
	return new(e.Channel(g, uint64(2*n), uint32(n)))
}

// locked calls f as a back end's Poll would.
func (d *device) locked(f func()) {
	d.lock.Lock()
	defer d.lock.Unlock()
	f()
}

// A sink is a back end that delivers nothing, so that a test can play the peer.
// Its transfers touch no memory.
type sink struct {
	limits transport.Limits
	// full makes it refuse messages.
	full bool
	// posted holds the tokens of the transfers that the test has yet to finish.
	posted []uint64

	wake, closed chan struct{}
}

// newSinkJob returns rank 0's end of a channel to rank 1, and its back end.
func newSinkJob(tb testing.TB, limits transport.Limits) (*Channel, *sink) {
	c := everyone(newJob(tb, 2, WithDevices(1), WithBackend(sinks(limits)))[0], 0)
	return c, c.dev.port.(*sink)
}

func sinks(limits transport.Limits) transport.Backend {
	return transport.Backend{Name: "sink", Open: func(transport.Config) (transport.Device, error) {
		return &sink{limits: limits, wake: make(chan struct{}, 1), closed: make(chan struct{})}, nil
	}}
}

func (s *sink) Address() []byte             { return []byte("sink") }
func (s *sink) Start(int, transport.Peers)  {}
func (s *sink) Limits() transport.Limits    { return s.limits }
func (s *sink) Deregister(transport.Region) {}
func (s *sink) Poll(transport.Handler) bool { return false }
func (s *sink) Arm() bool                   { return true }

func (s *sink) Send(int, transport.Header, []byte, bool) transport.Status {
	if s.full {
		return transport.Retry
	}
	return transport.Done
}

func (s *sink) Register([]byte, transport.Access) (transport.Region, error) {
	return transport.Region{Handle: 1, Key: transport.Key{ID: 1}}, nil
}

func (s *sink) Post(t transport.Transfer) transport.Status {
	s.posted = append(s.posted, t.Token)
	return transport.Done
}

func (s *sink) Sleep(timeout time.Duration) {
	var due <-chan time.Time
	if timeout > 0 {
		due = time.After(timeout)
	}
	select {
	case <-s.wake:
	case <-s.closed:
	case <-due:
	}
}

func (s *sink) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *sink) Close() error {
	close(s.closed)
	return nil
}

// sharedMemory returns the option that selects that transport, or skips.
func sharedMemory(tb testing.TB) Option {
	if runtime.GOOS != "linux" {
		tb.Skip("shared memory needs Linux")
	}
	return WithTransports("shm")
}
