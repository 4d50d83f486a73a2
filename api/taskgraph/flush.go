package taskgraph

import "sync"

// A flusher holds actions back until all that was sent to this rank before them has
// been delivered. Messages overtake each other, and a value may have come by a
// slower way than the news that it was sent.
//
// A round asks every other rank for an answer, which is numbered like any message.
// It ends once each answer, and every message with a lower number, has been
// delivered. Actions that come meanwhile share the next round.
type flusher struct {
	// needed is set if the graph has inputs to close, and several ranks.
	needed bool

	mu      sync.Mutex
	sources []source
	// current waits for that many answers, and is empty between rounds.
	current, next []action
	answers       int
}

type action func(*worker) error

// A source is what has been delivered of one rank's messages: those numbered below
// next, and those in ahead.
type source struct {
	next  int
	ahead map[int]verb
}

// then has some worker perform a.
func (f *flusher) then(w *worker, a action) error {
	if !f.needed {
		return a(w)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = append(f.next, a)
	f.begin(w.run)
	return nil
}

// begin starts a round, if one is wanted and none is under way.
func (f *flusher) begin(r *run) {
	if len(f.current) == 0 && len(f.next) > 0 {
		f.current, f.next, f.answers = f.next, nil, r.size-1
		r.tellAll(verbFlush)
	}
}

// note records that a message has been delivered, and performs what waited for it.
func (f *flusher) note(w *worker, rank int, h head) error {
	if !f.needed {
		return nil
	}
	for _, a := range f.release(w.run, rank, h) {
		if err := a(w); err != nil {
			return err
		}
	}
	return nil
}

func (f *flusher) release(r *run, rank int, h head) (due []action) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.sources[rank]
	if h.number != s.next {
		if s.ahead == nil {
			s.ahead = map[int]verb{}
		}
		s.ahead[h.number] = h.verb
		return nil
	}
	for v, ok := h.verb, true; ok; v, ok = s.ahead[s.next] {
		delete(s.ahead, s.next)
		if s.next++; v == verbFlushed {
			f.answers--
		}
	}
	if f.answers == 0 {
		due, f.current = f.current, nil
		f.begin(r)
	}
	return due
}
