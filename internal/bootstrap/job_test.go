package bootstrap

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/auth"
)

const watchdog = 20 * time.Second

func listen(t *testing.T, ranks int) *Server {
	t.Helper()
	places := map[int]Place{}
	for rank := range ranks {
		places[rank] = Place{HostRanks: ranks, HostCPUs: 100, CPUs: rank + 1}
	}
	s, err := Listen(Layout{Size: ranks, Hosts: 1, Secret: auth.NewSecret(), Places: places}, nil)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func join(t *testing.T, s *Server, rank int) Job {
	t.Helper()
	job, err := Join(s.Environ(rank), Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = job.Leave() }) // Some tests break the connection.
	return job
}

// relayed returns the server of a job, and a relay for each half of its ranks.
func relayed(t *testing.T, ranks int) (s *Server, relays []*Relay, uplinks []net.Conn) {
	s = listen(t, ranks)
	for half := range 2 {
		layout, own := s.Layout, []int(nil)
		layout.Hosts, layout.Places = 2, map[int]Place{}
		for rank := half; rank < ranks; rank += 2 {
			layout.Places[rank], own = Place{}, append(own, rank)
		}
		up, down := net.Pipe()
		r, err := NewRelay(layout, up)
		require.NoError(t, err)
		go func() {
			if err := s.Attach(down, own); err != nil {
				s.Lose(own, "lost")
			}
		}()
		t.Cleanup(func() { up.Close(); r.Close() })
		relays, uplinks = append(relays, r), append(uplinks, up)
	}
	return s, relays, uplinks
}

// eachKind runs f on a job in one process, behind a server and behind relays.
func eachKind(t *testing.T, ranks int, f func(t *testing.T, jobs []Job)) {
	t.Run("in-process", func(t *testing.T) {
		jobs, err := InProcess(ranks)
		require.NoError(t, err)
		f(t, jobs)
		together(jobs, func(_ int, job Job) { assert.NoError(t, job.Leave()) })
	})
	t.Run("server", func(t *testing.T) {
		s := listen(t, ranks)
		jobs := make([]Job, ranks)
		for rank := range jobs {
			jobs[rank] = join(t, s, rank)
		}
		f(t, jobs)
	})
	t.Run("relays", func(t *testing.T) {
		_, relays, _ := relayed(t, ranks)
		jobs := make([]Job, ranks)
		for rank := range jobs {
			jobs[rank] = join(t, relays[rank%2].Server, rank)
		}
		f(t, jobs)
	})
}

func together(jobs []Job, f func(rank int, job Job)) {
	var wg sync.WaitGroup
	for rank, job := range jobs {
		wg.Go(func() { f(rank, job) })
	}
	wg.Wait()
}

func next(t *testing.T, job Job) Event {
	t.Helper()
	select {
	case e := <-job.Events():
		return e
	case <-time.After(watchdog):
		require.FailNow(t, "no event")
		return Event{}
	}
}

func TestExchange(t *testing.T) {
	card := func(round, rank int) string { return strings.Repeat(strconv.Itoa(rank), round*round*100) }
	eachKind(t, 5, func(t *testing.T, jobs []Job) {
		together(jobs, func(rank int, job Job) {
			assert.Equal(t, rank, job.Info().Rank)
			for round := range 20 {
				cards, err := job.Exchange([]byte(card(round, rank)))
				assert.NoError(t, err)
				assert.Len(t, cards, len(jobs))
				for peer, got := range cards {
					assert.Equal(t, card(round, peer), string(got))
				}
			}
			assert.NoError(t, job.Leave(), "leaving does not spoil a round that others have yet to see")
		})
	})
}

func TestBroadcastWaitsForNobodyAndKeepsOrder(t *testing.T) {
	const notices = 2000
	eachKind(t, 3, func(t *testing.T, jobs []Job) {
		together(jobs[:2], func(_ int, job Job) {
			var notice []byte
			for i := range notices {
				notice = fmt.Appendf(notice[:0], "%0500d", i)
				assert.NoError(t, job.Broadcast(notice))
			}
		})
		require.NoError(t, jobs[0].Leave())
		for rank, want := range map[int][]int{1: {notices, 0}, 2: {notices, notices}} {
			seen := make([]int, 2)
			for range want[0] + want[1] {
				e := next(t, jobs[rank])
				require.Equal(t, fmt.Sprintf("%0500d", seen[e.From]), string(e.Notice))
				seen[e.From]++
			}
			assert.Equal(t, want, seen)
		}
	})
}

func TestFirstFailureReachesEveryRank(t *testing.T) {
	eachKind(t, 3, func(t *testing.T, jobs []Job) {
		first := Failure{Rank: 1, Code: 7, Cause: "first"}
		waiting := make(chan error)
		go func() { _, err := jobs[0].Exchange(nil); waiting <- err }()
		jobs[1].Fail(first)
		assert.Equal(t, &first, <-waiting)
		jobs[2].Fail(Failure{Rank: 2, Code: 1, Cause: "second"})
		for _, job := range jobs {
			assert.Equal(t, Event{From: 1, Failure: &first}, next(t, job))
			_, err := job.Exchange(nil)
			assert.EqualError(t, err, "rank 1: first")
			require.NoError(t, job.Leave())
			assert.Zero(t, next(t, job), "there is one failure, then the end")
		}
	})
}

func TestLeaveKeepsAnUnreadFailure(t *testing.T) {
	eachKind(t, 2, func(t *testing.T, jobs []Job) {
		for range 500 {
			require.NoError(t, jobs[0].Broadcast(nil))
		}
		jobs[0].Fail(Failure{Cause: "late"})
		require.NoError(t, jobs[0].Leave())
		_, err := jobs[1].Exchange(nil)
		require.EqualError(t, err, "rank 0: late")
		require.NoError(t, jobs[1].Leave())
		var last Event
		for last = range jobs[1].Events() { //nolint:revive // Only the last one counts.
		}
		assert.Equal(t, err, last.Failure)
	})
}

func TestExchangeFailsWithoutARank(t *testing.T) {
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		eachKind(t, 2, func(t *testing.T, jobs []Job) {
			time.AfterFunc(delay, func() { _ = jobs[1].Leave() })
			time.Sleep(10 * time.Millisecond) // Either order must do.
			_, err := jobs[0].Exchange(nil)
			assert.ErrorContains(t, err, "rank 1: left the job")
		})
	}
}

func TestMisuse(t *testing.T) {
	eachKind(t, 2, func(t *testing.T, jobs []Job) {
		job := jobs[0]
		_, err := job.Exchange(make([]byte, MaxPayload+1))
		assert.ErrorContains(t, err, "exceeds")
		assert.ErrorContains(t, job.Broadcast(make([]byte, MaxPayload+1)), "exceeds")

		waiting := make(chan error)
		go func() { _, err := job.Exchange(nil); waiting <- err }()
		require.NoError(t, job.Leave())
		require.NoError(t, job.Leave())
		assert.Equal(t, ErrLeft, <-waiting)
		assert.Equal(t, ErrLeft, job.Broadcast(nil))
		job.Fail(Failure{Cause: "too late"})
		require.NoError(t, jobs[1].Leave())
		assert.Zero(t, next(t, jobs[1]))
	})
	_, err := InProcess(0)
	assert.ErrorContains(t, err, "at least one rank")
}

// The bubble fails the test if a goroutine outlives it.
func TestInProcessLeavesNoGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, err := InProcess(1024)
		require.NoError(t, err)
		together(jobs, func(_ int, job Job) {
			cards, err := job.Exchange(nil)
			assert.NoError(t, err)
			assert.Len(t, cards, len(jobs))
			assert.NoError(t, job.Broadcast(nil))
			assert.NoError(t, job.Leave())
		})
	})
}
