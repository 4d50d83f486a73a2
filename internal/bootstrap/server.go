package bootstrap

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

const (
	// patience is how long one sign of a rank's death waits for the others.
	patience = 250 * time.Millisecond
	// batchSize is the most that gathers for one write.
	batchSize = 32 << 10
)

// A Place is what a launcher tells a rank about its host. See [Info].
type Place struct{ HostRanks, HostCPUs, CPUs int }

// A Server is the launcher's end of the control channel. It listens on no
// outside address and has no file.
type Server struct {
	hub      *hub
	places   []Place
	secret   []byte
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Listen serves a job with one rank for each place. It calls report with the
// job's failure before any rank hears of it; report must return soon, and must
// not call the server.
func Listen(places []Place, report func(Failure)) (*Server, error) {
	listener, err := net.Listen(controlNetwork, controlAddress())
	if err != nil {
		return nil, fmt.Errorf("opening the control socket: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{hub: newHub(len(places)), places: places, secret: auth.NewSecret(), listener: listener, stop: stop}
	s.hub.patience, s.hub.report = patience, report
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// Environ returns the variables with which a process joins as rank. Unlike an
// inherited descriptor, they survive wrappers.
func (s *Server) Environ(rank int) []string {
	return []string{
		rankVariable + "=" + strconv.Itoa(rank),
		sizeVariable + "=" + strconv.Itoa(len(s.places)),
		controlVariable + "=" + s.listener.Addr().String(),
		secretVariable + "=" + hex.EncodeToString(s.secret),
	}
}

// Exited records that a rank's process has ended with the given status. The
// cause is a phrase such as "exited with status 3".
func (s *Server) Exited(rank, status int, cause string) {
	s.hub.exited(Failure{Rank: rank, Code: status, Cause: cause})
}

// Fail ends the job, unless it has failed already.
func (s *Server) Fail(f Failure) { s.hub.fail(Launcher, f) }

// Failed is closed when the job fails.
func (s *Server) Failed() <-chan struct{} { return s.hub.failed }

// Verdict returns the job's failure, or nil if there is none so far. It waits
// briefly if the cause of one is still coming in.
func (s *Server) Verdict() *Failure { return s.hub.verdict() }

// Close drops all connections. Ranks that have not left see a failure.
func (s *Server) Close() {
	s.stop()
	s.listener.Close()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Strangers may hold all descriptors until their time is up.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		s.running.Go(func() { s.serve(ctx, conn) })
	}
}

// serve runs one connection. Until it has joined, nothing on it affects the job.
func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	hello, err := auth.Accept(conn, s.secret)
	if err != nil {
		return
	}
	c := &session{hub: s.hub, conn: conn, stop: make(chan struct{})}
	feed, err := c.join(hello)
	if err != nil {
		c.write(frame{kind: kindRefusal, data: []byte(err.Error())}.appendTo(nil))
		return
	}
	p := s.places[c.rank]
	c.write(frame{kind: kindWelcome, data: appendNumbers(nil, len(s.places), p.HostRanks, p.HostCPUs, p.CPUs)}.appendTo(nil))
	s.running.Go(func() { c.forward(feed) })
	err = c.read(&s.running)
	close(c.stop)
	switch {
	case err == nil:
		s.hub.leave(c.rank)
		c.write(frame{kind: kindLeave}.appendTo(nil))
	case ctx.Err() == nil:
		s.hub.drop(c.rank, "closed its control connection without leaving the job"+detail(err))
	}
}

// A session is the server's side of one rank's connection. Its reader never
// writes, so a rank that does not read holds up nobody.
type session struct {
	hub  *hub
	conn net.Conn
	rank int
	stop chan struct{} // Closed when the reader has finished.
}

func (c *session) join(hello []byte) (*link, error) {
	if !parseNumbers(hello, &c.rank) {
		return nil, errors.New("the hello names no rank")
	}
	return c.hub.join(c.rank)
}

// write sends whole frames. A net.Conn keeps concurrent writes apart, and the
// reader finds out if the connection has ended.
func (c *session) write(frames []byte) { _, _ = c.conn.Write(frames) }

// read passes the rank's frames to the hub. It returns nil when the rank leaves.
func (c *session) read(running *sync.WaitGroup) error {
	r := bufio.NewReader(c.conn)
	for {
		f, err := readFrame(r, len(c.hub.members))
		if err != nil {
			return err
		}
		switch f.kind {
		case kindLeave:
			return nil
		case kindNotice:
			err = c.hub.broadcast(c.rank, f.data)
		case kindFailure:
			c.hub.fail(c.rank, f.failure())
		case kindCard:
			var round *round
			if round, err = c.hub.contribute(c.rank, f.data); err == nil {
				running.Go(func() { c.answer(round) })
			} else if closed(c.hub.failed) {
				err = nil // The feed tells the rank.
			}
		default:
			err = f.unexpected()
		}
		if err != nil {
			return err
		}
	}
}

// answer sends a round's cards, if it completes.
func (c *session) answer(r *round) {
	cards, _ := c.hub.await(r, c.stop)
	var batch []byte
	for rank, card := range cards {
		batch = frame{kind: kindCard, rank: rank, data: card}.appendTo(batch)
		if len(batch) >= batchSize || rank == len(cards)-1 {
			c.write(batch)
			batch = batch[:0]
		}
	}
}

// forward sends the rank its events. In a large job it rests after a write, so
// that N ranks that broadcast at once cost far fewer than N² writes.
func (c *session) forward(l *link) {
	rest := time.Duration(min(len(c.hub.members)/16, 20)-1) * time.Millisecond
	var batch []byte
	for l.wait(c.stop) && !closed(c.stop) {
		for batch = batch[:0]; closed(l.ready) && len(batch) < batchSize; l = l.next {
			if l.concerns(c.rank) {
				batch = eventFrame(l.event).appendTo(batch)
			}
		}
		if len(batch) > 0 {
			c.write(batch)
		}
		if len(batch) < batchSize {
			time.Sleep(rest)
		}
	}
}
