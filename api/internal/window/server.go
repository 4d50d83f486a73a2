package window

import (
	"fmt"
	"sync"

	"github.com/gompi/gompi/progress"
)

// A server carries out the commands that a member gets.
type server struct {
	engine *progress.Engine
	ch     *progress.Channel

	// mu is only contended by stop: a device calls one handler at a time.
	mu      sync.Mutex
	buf     []byte
	origins map[int]*origin
	// holders counts those who have the lock, in mode. The others wait their turn.
	holders int
	mode    Mode
	waiting []claim
}

// An origin is a sender of commands.
type origin struct {
	done int
	// early holds the commands that have overtaken others, by number.
	early map[int][]byte
}

// A claim is a command that waits for the lock.
type claim struct {
	source, number int
	mode           Mode
}

// stop returns once no command will touch the memory again.
func (s *server) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buf, s.origins = nil, nil
}

func (s *server) arrive(ev progress.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.origins == nil {
		return
	}
	o := s.origins[ev.Source]
	if o == nil {
		o = &origin{early: map[int][]byte{}}
		s.origins[ev.Source] = o
	}
	if ev.Tag != o.done+1 {
		o.early[ev.Tag] = ev.Data
		return
	}
	for data, ok := ev.Data, true; ok; data, ok = o.early[o.done+1] {
		o.done++
		delete(o.early, o.done)
		if !s.execute(data, ev.Source, o.done) {
			_ = s.engine.Abort(1, fmt.Sprintf("got a malformed command from rank %d of a window", ev.Source)) // Every call reports it.
		}
	}
}

// execute reports whether the command made sense.
func (s *server) execute(data []byte, source, number int) bool {
	c, operands, place, ok := parse(data, s.buf)
	if !ok || c.verb == verbUnlock && s.holders == 0 {
		return false
	}
	switch c.verb {
	case verbAccumulate:
		c.kind.apply(c.op, place, operands)
	case verbFetch:
		s.reply(source, number, c.kind.apply(c.op, place, operands))
	case verbEcho:
		s.reply(source, number, 0)
	case verbLock:
		s.waiting = append(s.waiting, claim{source, number, c.mode})
	case verbUnlock:
		s.holders--
	}
	for len(s.waiting) > 0 && (s.holders == 0 || s.mode == Shared && s.waiting[0].mode == Shared) {
		next := s.waiting[0]
		s.holders, s.mode, s.waiting = s.holders+1, next.mode, s.waiting[1:]
		s.reply(next.source, next.number, 0)
	}
	return true
}

func (s *server) reply(dest, number int, word uint64) {
	// What stops a reply also ends the wait for it.
	_, _ = s.ch.PostSend(order.AppendUint64(nil, word), dest, number, progress.PostOptions{Queue: true})
}
