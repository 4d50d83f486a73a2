package bootstrap

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// A hub holds the state of one job. No method waits for a rank.
type hub struct {
	// patience is zero where ranks are not processes and so have no status.
	patience time.Duration
	// report, if set, hears of the failure before any rank does, under mu.
	report func(Failure)
	// mirrors is set in a relay, where another hub has to hear of each join.
	mirrors bool
	failed  chan struct{} // Closed once failure is set.
	mail    mailroom

	mu      sync.Mutex
	members []member
	feed    *link
	round   *round
	gone    []int // The ranks that have left or are missing.
	suspect *Failure
	inquest *inquest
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
	dropped   // Its connection ended without a Leave.
	missing   // Its process ended without joining.
	elsewhere // In a relay: another server has it.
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
	h.holdInquests()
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
	case elsewhere:
		return nil, fmt.Errorf("rank %d belongs on another host, or to another leader", rank)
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
		h.feed = h.feed.appendCards(r.cards)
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

// publish extends a relay's feed.
func (h *hub) publish(extend func(last *link) *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.feed = extend(h.feed)
}

// origin returns the start of the feed, as kept for a rank that has yet to join.
func (h *hub) origin(rank int) *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.members[rank].feed
}

func (h *hub) leave(rank int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.depart(rank, left)
}

// expects reports whether a rank exists and has yet to join.
func (h *hub) expects(rank int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return rank >= 0 && rank < len(h.members) && h.members[rank].state == expected
}

// ranksIn lists the ranks that are in one of the given states.
func (h *hub) ranksIn(states ...state) (ranks []int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for rank, m := range h.members {
		if slices.Contains(states, m.state) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// take acts on a frame whose sender is known. An error is the sender's fault.
func (h *hub) take(f frame) (err error) {
	switch {
	case f.kind == kindFailure:
		h.fail(f.from, f.failure())
	case f.from == Launcher:
		err = f.unexpected()
	case f.kind == kindJoin:
		_, err = h.join(f.from)
	case f.kind == kindCard:
		if _, err = h.contribute(f.from, f.data); closed(h.failed) {
			err = nil // The feed tells the rank.
		}
	case f.kind == kindNotice:
		err = h.broadcast(f.from, f.data)
	case f.kind == kindReport:
		err = h.mail.take(f)
	case f.kind == kindLeave:
		h.leave(f.from)
	case f.kind == kindDrop:
		h.drop(f.from, string(f.data))
	case f.kind == kindExit && f.rank == f.from:
		h.exited(f.failure())
	default:
		err = f.unexpected()
	}
	return err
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
