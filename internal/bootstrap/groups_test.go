package bootstrap

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/hang"
)

func TestServersHoldFewConnections(t *testing.T) {
	const ranks = 5*groupSize - 20
	jobs := mustJoinAll(t, ranks, plain(t, ranks))
	for rank, job := range jobs {
		s := job.(*foreignJob).server
		if require.Equal(t, rank%groupSize == 0, s != nil); s != nil {
			assert.LessOrEqual(t, s.connected(), groupSize+ranks/groupSize)
		}
	}
	together(jobs, func(rank int, job Job) {
		assert.Equal(t, jobs[0].Info().Secret, job.Info().Secret)
		cards, err := job.Exchange(fmt.Append(nil, rank))
		if assert.NoError(t, err) {
			assert.Equal(t, fmt.Sprint(ranks-1-rank), string(cards[ranks-1-rank]))
		}
		assert.NoError(t, job.Broadcast(nil))
		for range ranks - 1 {
			assert.Nil(t, (<-job.Events()).Failure)
		}
		assert.NoError(t, job.Leave())
	})
}

func TestASummonsPassesRelays(t *testing.T) {
	jobs := mustJoinGroups(t, 6, plain(t, 6), 2)
	Inquire(jobs[5], Failure{Code: 124, Cause: "timed out"})
	together(jobs, func(rank int, job Job) {
		assert.True(t, (<-job.Events()).IsSummons(), "rank %d", rank)
		Testify(job, hang.Testimony{})
		assert.Equal(t, &Failure{Rank: Launcher, Code: 124, Cause: "timed out"}, (<-job.Events()).Failure)
		assert.NoError(t, job.Leave())
	})
}

// die drops all of a rank's connections, as the end of its process would.
func die(job Job) {
	j := job.(*foreignJob)
	if j.server != nil {
		j.server.stop()
		for j.server.connected() > 1 { // Its own remains.
			time.Sleep(time.Millisecond)
		}
	}
	if j.tie != nil {
		j.tie.Close()
	}
}

func (s *Server) connected() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions
}

func TestDeathInAnyRoleIsNamed(t *testing.T) {
	for victim := range 4 {
		jobs := mustJoinGroups(t, 6, plain(t, 6), 2)
		die(jobs[victim])
		together(jobs, func(rank int, job Job) {
			if rank != victim {
				assert.Equal(t, victim, (<-job.Events()).From, "rank %d", rank)
			}
			_ = job.Leave() // Some have lost their server.
		})
	}
}

func TestLeadersOutstayTheirGroups(t *testing.T) {
	jobs := mustJoinGroups(t, 4, plain(t, 4), 2)
	together(jobs, func(rank int, job Job) {
		if rank%2 == 1 {
			for len(jobs[0].(*foreignJob).server.hub.ranksIn(left)) < 2 {
				time.Sleep(time.Millisecond)
			}
			assert.NoError(t, job.Broadcast(nil))
			assert.Equal(t, Event{From: 4 - rank, Notice: []byte{}}, <-job.Events())
		}
		assert.NoError(t, job.Leave())
	})
	assert.Nil(t, jobs[0].(*foreignJob).server.Verdict())
}
