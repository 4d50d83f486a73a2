package bootstrap

import (
	"fmt"
	"sync"
	"time"
)

// A hub holds the state of one job. No method waits for a rank.
//
// A rank's death shows in several ways, in any order: its connection drops,
// its process is reaped, and peers blame it. The first sign makes it the
// suspect, which reserves the place of first failure for it. The verdict falls
// once its last words and its exit status are both in, or patience runs out.
type hub struct {
	// patience is zero where ranks are not processes and so have no status.
	patience time.Duration
	// report, if set, hears of the failure before any rank does, under mu.
	report func(Failure)
	failed chan struct{} // Closed once failure is set.

	mu      sync.Mutex
	members []member
	feed    *link
	round   *round
	gone    []int // The ranks that have left or are missing.
	suspect *Failure
	failure *Failure
}

type member struct {
	state state
	feed  *link    // Where the rank starts reading, until it has joined.
	exit  *Failure // How its process ended, if that was while it was joined.
}

type state uint8

const (
	expected state = iota // Becomes joined or missing.
	joined                // Becomes left or dropped.
	left
	dropped // Its connection ended without a Leave.
	missing // Its process ended without joining.
)

// A round is one Exchange. Closing done publishes cards.
type round struct {
	cards [][]byte // Nil for ranks still awaited.
	count int
	done  chan struct{}
}

func newRound(size int) *round {
	return &round{cards: make([][]byte, size), done: make(chan struct{})}
}

func newHub(size int) *hub {
	h := &hub{failed: make(chan struct{}), members: make([]member, size), feed: newFeed(), round: newRound(size)}
	for i := range h.members {
		h.members[i].feed = h.feed
	}
	return h
}

// join admits a rank, once, and returns all events since the job began.
func (h *hub) join(rank int) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if rank < 0 || rank >= len(h.members) {
		return nil, fmt.Errorf("a job of %d ranks has no rank %d", len(h.members), rank)
	}
	m := &h.members[rank]
	switch m.state {
	case expected:
		feed := m.feed
		m.state, m.feed = joined, nil
		return feed, nil
	case missing:
		return nil, fmt.Errorf("the process started as rank %d has already ended", rank)
	default:
		return nil, fmt.Errorf("rank %d has already joined, and a rank joins only once; "+
			"a program that a rank starts needs its own gompirun, or an environment without %s and %s",
			rank, controlVariable, sizeVariable)
	}
}

// contribute adds a card, which the hub keeps, to the current round.
func (h *hub) contribute(rank int, card []byte) (*round, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.round
	switch {
	case h.members[rank].state != joined:
		return nil, ErrLeft
	case h.failure != nil:
		return nil, h.failure
	case r.cards[rank] != nil:
		return nil, fmt.Errorf("rank %d gave two cards to one exchange", rank)
	}
	r.cards[rank] = append([]byte{}, card...)
	if r.count++; r.count == len(r.cards) {
		close(r.done)
		h.round = newRound(len(r.cards))
	} else {
		h.checkRound()
	}
	return r, nil
}

// await returns a round's cards, unless the job fails or stop is closed first.
func (h *hub) await(r *round, stop <-chan struct{}) ([][]byte, error) {
	select {
	case <-r.done:
	case <-h.failed:
	case <-stop:
	}
	switch {
	case closed(r.done):
		return r.cards, nil
	case closed(h.failed):
		return nil, h.failure
	default:
		return nil, ErrLeft
	}
}

// broadcast publishes a notice, which the hub keeps.
func (h *hub) broadcast(rank int, notice []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.members[rank].state != joined {
		return ErrLeft
	}
	h.feed = h.feed.append(Event{From: rank, Notice: notice})
	return nil
}

// fail takes a failure from a rank or from the Launcher.
func (h *hub) fail(from int, f Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case from == Launcher, h.suspect != nil && h.suspect.Rank == from:
		h.declare(f)
	case h.members[from].state != joined:
	case h.patience > 0 && f.Rank != from && f.Rank >= 0:
		h.accuse(f)
	default:
		h.convict(f)
	}
}

func (h *hub) leave(rank int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.depart(rank, left)
}

// drop records that a rank's connection has ended without a Leave.
func (h *hub) drop(rank int, cause string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &h.members[rank]
	m.state = dropped
	if m.exit != nil {
		h.convict(*m.exit)
	} else {
		h.accuse(Failure{Rank: rank, Code: 1, Cause: cause})
	}
}

// exited records the end of a rank's process, which f describes.
func (h *hub) exited(f Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &h.members[f.Rank]
	if f.Code == 0 && (m.state == joined || m.state == dropped) {
		f.Code = 1
		f.Cause += " without leaving the job"
	}
	if m.state == joined {
		// Its connection may still hold a better cause.
		m.exit = &f
		h.accuse(f)
		return
	}
	if f.Code != 0 {
		h.convict(f)
	}
	if m.state == expected {
		h.depart(f.Rank, missing)
	}
}

// verdict returns the job's failure, or nil, once there is no suspect.
func (h *hub) verdict() *Failure {
	h.mu.Lock()
	pending := h.suspect != nil || h.failure != nil
	h.mu.Unlock()
	if !pending {
		return nil
	}
	<-h.failed
	return h.failure
}

// The remaining methods need mu.

func (h *hub) depart(rank int, s state) {
	h.members[rank].state, h.members[rank].feed = s, nil
	h.gone = append(h.gone, rank)
	h.checkRound()
}

// checkRound fails the job if ranks wait for the card of one that is gone.
func (h *hub) checkRound() {
	if h.round.count == 0 {
		return
	}
	gone, waiting := -1, h.round.count
	for _, rank := range h.gone {
		if h.round.cards[rank] != nil {
			waiting--
		} else if gone < 0 {
			gone = rank
		}
	}
	if gone < 0 || waiting == 0 {
		return
	}
	cause := "left the job while other ranks wait for it"
	if h.members[gone].state == missing {
		cause = "exited without joining the job, while other ranks wait for it"
	}
	h.convict(Failure{Rank: gone, Code: 1, Cause: cause})
}

// accuse makes f the failure unless a better account of it comes in time.
func (h *hub) accuse(f Failure) {
	if h.suspect != nil || h.failure != nil {
		return
	}
	h.suspect = &f
	time.AfterFunc(h.patience, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if exit := h.members[f.Rank].exit; exit != nil {
			f = *exit
		}
		h.declare(f)
	})
}

// convict makes f the failure unless another rank came under suspicion first.
func (h *hub) convict(f Failure) {
	if h.suspect == nil || h.suspect.Rank == f.Rank {
		h.declare(f)
	}
}

func (h *hub) declare(f Failure) {
	if h.failure != nil {
		return
	}
	if h.report != nil {
		h.report(f)
	}
	h.failure = &f
	h.feed = h.feed.append(f.event())
	close(h.failed)
}
