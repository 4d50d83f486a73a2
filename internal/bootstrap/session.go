package bootstrap

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// batchSize is the most that gathers for one write.
const batchSize = 32 << 10

// A hello says who has connected, and what for.
type hello struct {
	rank    int
	size    int // What the rank takes the job's size to be; zero leaves it open.
	purpose int
}

const (
	toJoin  = iota
	toPulse // See [awaitSilence].
	toLead  // See [groupSize].
	toAsk   // For the address of the rank's leader.
)

func (h hello) encode() []byte { return appendNumbers(nil, h.rank, h.size, h.purpose) }

// serve runs an authenticated connection to its end.
func (s *Server) serve(conn net.Conn, greeting []byte) {
	var h hello
	if !parseNumbers(greeting, &h.rank, &h.size, &h.purpose) {
		return
	}
	switch {
	case h.purpose == toPulse:
		if awaitSilence(conn, s.silence) && h.rank >= 0 && h.rank < s.Size {
			s.Fail(Failure{Rank: h.rank, Code: 1, Cause: dropCause(syscall.ETIMEDOUT, s.silence)})
		}
	case h.size != 0 && h.size != s.Size:
		write(conn, frame{kind: kindRefusal, data: fmt.Appendf(nil, "rank %d was told of %d ranks, and rank 0 of %d", h.rank, h.size, s.Size)})
	case h.purpose == toJoin:
		s.serveRank(conn, h)
	default:
		s.serveGroup(conn, h)
	}
}

// write sends a frame. A net.Conn keeps concurrent writes apart, and its reader finds
// out if it has ended.
func write(conn net.Conn, f frame) { _, _ = conn.Write(f.appendTo(nil)) }

func (s *Server) serveRank(conn net.Conn, h hello) {
	feed, err := s.hub.join(h.rank)
	if err != nil {
		write(conn, frame{kind: kindRefusal, data: []byte(err.Error())})
		return
	}
	if s.hub.mirrors {
		s.tell(frame{kind: kindJoin, from: h.rank})
	}
	s.count(1)
	defer s.count(-1)
	p := s.Places[h.rank]
	write(conn, frame{kind: kindWelcome, data: appendNumbers(nil, s.Size, s.Hosts, p.HostRanks, p.HostCPUs, p.CPUs)})
	stop := make(chan struct{})
	s.running.Go(func() { forward(conn, feed, h.rank, s.Size, stop) })
	err = s.read(conn, h.rank)
	close(stop)
	switch {
	case err == nil:
		if s.inRank {
			// The rank's next program must wait for the next server.
			s.listener.Close()
		}
		s.tell(frame{kind: kindLeave, from: h.rank})
		write(conn, frame{kind: kindLeave})
	case s.ctx.Err() == nil:
		s.tell(frame{kind: kindDrop, from: h.rank, data: []byte(dropCause(err, s.silence))})
	}
}

// read submits a rank's frames, and returns nil when the rank leaves. It never
// writes, so a rank that does not read holds up nobody.
func (s *Server) read(conn net.Conn, rank int) error {
	r := bufio.NewReaderSize(conn, 512)
	for {
		f, err := readFrame(r, s.Size)
		switch {
		case err != nil:
		case f.kind == kindLeave:
			return nil
		case f.kind == kindCard, f.kind == kindNotice, f.kind == kindReport, f.kind == kindFailure:
			f.from = rank
			err = s.submit(f)
		default:
			err = f.unexpected()
		}
		if err != nil {
			return err
		}
	}
}

// forward writes a feed to a rank, or to a relay if rank is the Launcher. In a
// large job it rests after a write, so that N ranks that broadcast at once cost
// far fewer than N² writes.
func forward(w io.Writer, l *link, rank, size int, stop <-chan struct{}) {
	rest := time.Duration(min(size/16, 20)-1) * time.Millisecond
	for l.wait(stop) && !closed(stop) {
		var batch []byte // An idle connection holds no buffer.
		add := func(f frame) {
			if batch = f.appendTo(batch); len(batch) >= batchSize {
				_, _ = w.Write(batch) // Its reader sees the connection end.
				batch = batch[:0]
			}
		}
		notices := false
		for ; closed(l.ready) && !closed(stop); l = l.next {
			for owner, card := range l.cards {
				add(frame{kind: kindCard, rank: owner, data: card})
			}
			if notices = l.cards == nil; l.concerns(rank) {
				add(eventFrame(l.event))
			}
		}
		if len(batch) > 0 {
			_, _ = w.Write(batch)
		}
		if notices {
			time.Sleep(rest)
		}
	}
}
