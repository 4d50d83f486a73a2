package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// groupSize is how many ranks of another launcher share a server. The first of each
// run of ranks is their leader: rank 0 has the hub, and the other leaders have
// relays. So rank 0 sends the feed once per group, and not once per rank.
const groupSize = 64

// groups is rank 0's directory of the other leaders.
type groups struct {
	size    int
	mu      sync.Mutex
	leaders map[int][]byte // Their addresses; empty while those are on their way.
}

func groupOf(leader, size, jobSize int) (ranks []int) {
	for rank := leader; rank < min(leader+size, jobSize); rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// enter records a leader's addresses, and reports whether it is new.
func (g *groups) enter(leader int, addresses []byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, known := g.leaders[leader]
	if !known || addresses != nil {
		g.leaders[leader] = addresses
	}
	return !known
}

func (g *groups) leaderOf(rank int) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.leaders[rank-rank%g.size]
}

// serveGroup answers a leader, or a rank that asks for its leader. Hanging up means
// "try again": the leader has yet to come, or the caller is early for the next job.
func (s *Server) serveGroup(conn net.Conn, h hello) {
	if s.groups == nil || !s.hub.expects(h.rank) {
		return
	}
	if h.purpose == toAsk {
		if addresses := s.groups.leaderOf(h.rank); addresses != nil {
			write(conn, frame{kind: kindWelcome, data: addresses})
		}
		return
	}
	if !s.groups.enter(h.rank, nil) {
		return
	}
	s.count(1)
	defer s.count(-1)
	write(conn, frame{kind: kindWelcome})
	f, err := readFrame(conn, s.Size)
	if err == nil {
		s.groups.enter(h.rank, f.data)
		err = s.Attach(conn, groupOf(h.rank, s.groups.size, s.Size))
	}
	if err != nil && s.ctx.Err() == nil {
		s.Fail(Failure{Rank: h.rank, Code: 1, Cause: dropCause(err, s.silence)})
	}
}

// insist connects until it is welcomed or refused. It returns the welcome's data,
// and leaves only that connection open.
func insist(ctx context.Context, connect func() (net.Conn, error)) ([]byte, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := connect()
		if err != nil {
			return nil, err
		}
		f, err := readFrame(conn, 1)
		if err == nil && f.kind == kindWelcome {
			return f.data, nil
		}
		conn.Close()
		if err == nil {
			return nil, errors.New(string(f.data))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer: %w", context.Cause(ctx))
		}
	}
}
