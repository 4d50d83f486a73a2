package bootstrap

import (
	"bufio"
	"io"
	"slices"
	"sync"
	"time"
)

// A Relay serves the ranks of one host or group in a job whose hub is elsewhere. All that
// they say goes up one connection, and each event and card comes down it once.
//
// Its own hub decides nothing: it admits its ranks, and mirrors the feed.
type Relay struct {
	*Server
	uplink  io.ReadWriter
	writing sync.Mutex
	ended   chan struct{} // Closed once the uplink has.
}

// NewRelay starts a relay. The other end of uplink is given to [Server.Attach].
// Losing it fails the relay's ranks.
func NewRelay(layout Layout, uplink io.ReadWriter) (*Relay, error) {
	r := newRelay(layout, uplink, lostGompirun)
	return r, r.listenLocally()
}

func newRelay(layout Layout, uplink io.ReadWriter, mourn func(error) Failure) *Relay {
	r := &Relay{Server: newServer(layout), uplink: uplink, ended: make(chan struct{})}
	r.hub.mirrors, r.submit = true, r.send
	for rank := range r.hub.members {
		if _, here := layout.Places[rank]; !here {
			r.hub.members[rank] = member{state: elsewhere}
		}
	}
	go func() {
		defer close(r.ended)
		r.hub.fail(Launcher, mourn(r.mirror()))
	}()
	return r
}

func (r *Relay) send(f frame) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	_, _ = r.uplink.Write(f.appendTo(nil)) // The mirror sees the uplink end.
	return nil
}

func (r *Relay) mirror() error {
	in := bufio.NewReaderSize(r.uplink, batchSize)
	var cards [][]byte
	for {
		f, err := readFrame(in, r.Size)
		switch {
		case err != nil:
			return err
		case f.kind == kindFailure:
			r.hub.fail(Launcher, f.failure())
		case f.kind == kindNotice:
			r.hub.publish(func(l *link) *link { return l.append(Event{From: f.rank, Notice: f.data}) })
		case f.kind == kindCard && f.rank == len(cards):
			if cards = append(cards, f.data); len(cards) == r.Size {
				r.hub.publish(func(l *link) *link { return l.appendCards(cards) })
				cards = nil
			}
		default:
			return f.unexpected()
		}
	}
}

// Finish tells the hub that the relay's ranks have all ended, after what
// their connections still hold.
func (r *Relay) Finish() {
	select {
	case <-r.vacated():
	case <-time.After(patience):
	}
	r.Close()
	r.tell(frame{kind: kindLeave, from: Launcher})
}

// Lose fails the job on account of a relay's ranks, naming one that had not left.
func (s *Server) Lose(ranks []int, cause string) {
	staying := s.hub.ranksIn(expected, joined, dropped)
	i := slices.IndexFunc(ranks, func(rank int) bool { _, ok := slices.BinarySearch(staying, rank); return ok })
	s.Fail(Failure{Rank: ranks[max(i, 0)], Code: 1, Cause: cause})
}

// Attach serves the relay that has the given ranks, none of which has joined. It
// returns nil once the relay has finished, and otherwise why it was lost.
func (s *Server) Attach(downlink io.ReadWriter, ranks []int) error {
	stop := make(chan struct{})
	defer close(stop)
	go forward(downlink, s.hub.origin(ranks[0]), Launcher, s.Size, stop)
	in := bufio.NewReaderSize(downlink, batchSize)
	for {
		f, err := readFrame(in, s.Size)
		if err != nil || f.kind == kindLeave && f.from == Launcher {
			return err
		}
		if err := s.hub.take(f); err != nil {
			s.Fail(Failure{Rank: f.from, Code: 1, Cause: err.Error()})
		}
	}
}
