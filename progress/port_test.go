package progress

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/transport"
)

// A countingPort counts its polls, and moves something in each while it is busy.
type countingPort struct {
	sink
	busy  bool
	polls int
}

func (p *countingPort) Poll(transport.Handler) bool {
	p.polls++
	return p.busy
}

func TestFarPortIsPolledAsItIsNeeded(t *testing.T) {
	near, far := &countingPort{busy: true}, new(countingPort)
	pair := &portPair{near: near, far: &farPort{Device: far}, paced: true}
	farPolls := func(polls int) int {
		far.polls = 0
		for range polls {
			pair.Poll(nil)
		}
		return far.polls
	}
	assert.LessOrEqual(t, farPolls(1000), 20, "only the near port is busy")

	pair.far.Send(1, transport.Header{}, nil, false)
	assert.Equal(t, 2, farPolls(2), "an answer may come")

	far.busy = true
	for polled := 0; polled == 0; { // However busy the near port is.
		polled = farPolls(1)
	}
	assert.Equal(t, 100, farPolls(100), "both are busy")

	far.busy = false
	farPolls(100)
	for near.busy = false; pair.far.gap > 0; {
		farPolls(1)
	}
	assert.Equal(t, 100, farPolls(100), "both are idle")
}

// A roomyJob claims a core for each rank, for benchmarks in which only two work.
type roomyJob struct{ bootstrap.Job }

func (j roomyJob) Info() bootstrap.Info {
	info := j.Job.Info()
	info.HostCPUs = info.Size
	return info
}

// BenchmarkMixedPingPong times the round trip from rank 0 to a rank on its host
// and to one on another, in jobs with one transport and with both.
func BenchmarkMixedPingPong(b *testing.B) {
	const ranks = 4
	mixed := []Option{pairsOnHosts, WithTransports("shm", "tcp")}
	for _, c := range []struct {
		name    string
		peer    int
		options []Option
	}{
		{"shm", 1, []Option{sharedMemory(b)}}, {"shm beside tcp", 1, mixed},
		{"tcp", 2, []Option{WithTransports("tcp")}}, {"tcp beside shm", 2, mixed},
	} {
		b.Run(c.name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(ranks))
			s, err := loadSettings(false, c.options)
			require.NoError(b, err)
			engines, err := startEach(b, ranks, func(job bootstrap.Job) (bootstrap.Job, candidates) {
				return roomyJob{job}, backends(s, job.Info())
			}, c.options...)
			require.NoError(b, err)
			defer closeAll(b, engines)
			exchangeWith(b, engines, 1, 2)
			var wg sync.WaitGroup
			b.ResetTimer()
			wg.Go(func() { pingPong(b, everyone(engines[c.peer], 0), 0, false) })
			pingPong(b, everyone(engines[0], 0), c.peer, true)
			wg.Wait()
			b.StopTimer()
		})
	}
}

func pingPong(b *testing.B, c *Channel, peer int, serves bool) {
	buf := make([]byte, 8)
	for turn := range 2 * b.N {
		var err error
		if (turn%2 == 0) == serves {
			err = c.Send(buf, raw, peer, 0, Standard)
		} else {
			_, err = c.Recv(buf, raw, peer, 0)
		}
		if err != nil {
			b.Error(err)
			return
		}
	}
}
