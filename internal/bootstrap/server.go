package bootstrap

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

// patience is how long one sign of a rank's death waits for the others.
const patience = 250 * time.Millisecond

// A Place is what a launcher tells a rank about its host. See [Info].
type Place struct{ HostRanks, HostCPUs, CPUs int }

// A Layout describes a job to a server.
type Layout struct {
	Size, Hosts int
	Secret      []byte
	// Places has an entry for each rank on the server's host, or in its group.
	Places map[int]Place
}

// A Server is the far end of its ranks' control connections.
type Server struct {
	Layout
	hub *hub
	// submit takes what the ranks say to the hub that decides. That is another
	// than s.hub if the server is a relay's.
	submit func(frame) error
	// The next three are for a server in a rank, which alone has members on other
	// hosts. Only rank 0 has groups.
	inRank  bool
	silence time.Duration
	groups  *groups

	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	sessions int
	vacant   chan struct{} // Closed while there are no sessions.
}

// Listen serves a job of gompirun's, on no outside address and with no file. It
// calls report with the job's failure before any rank hears of it; report must
// return soon, and must not call the server.
func Listen(layout Layout, report func(Failure)) (*Server, error) {
	s := newServer(layout)
	s.hub.report = report
	return s, s.listenLocally()
}

func newServer(layout Layout) *Server {
	s := &Server{Layout: layout, hub: newHub(layout.Size), vacant: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.hub.patience, s.submit = patience, s.hub.take
	close(s.vacant)
	return s
}

// ListenOnHost listens at a fresh address that has no file, and that no other host reaches.
func ListenOnHost() (net.Listener, error) { return net.Listen(controlNetwork, controlAddress()) }

func (s *Server) listenLocally() error {
	listener, err := ListenOnHost()
	if err != nil {
		return fmt.Errorf("opening the control socket: %w", err)
	}
	s.start(listener)
	return nil
}

// Environ returns the variables with which a process joins as rank. Unlike an
// inherited descriptor, they survive wrappers.
func (s *Server) Environ(rank int) []string {
	return []string{
		rankVariable + "=" + strconv.Itoa(rank),
		sizeVariable + "=" + strconv.Itoa(s.Size),
		controlVariable + "=" + s.listener.Addr().String(),
		secretVariable + "=" + hex.EncodeToString(s.Secret),
	}
}

// Exited records that a rank's process has ended with the given status. The
// cause is a phrase such as "exited with status 3".
func (s *Server) Exited(rank, status int, cause string) {
	s.tell(failureFrame(kindExit, rank, Failure{Rank: rank, Code: status, Cause: cause}))
}

// Fail ends the job, unless it has failed already.
func (s *Server) Fail(f Failure) { s.tell(failureFrame(kindFailure, Launcher, f)) }

// tell submits a frame of the server's own making, which no hub refuses.
func (s *Server) tell(f frame) { _ = s.submit(f) }

// Failed is closed when the job fails.
func (s *Server) Failed() <-chan struct{} { return s.hub.failed }

// Verdict returns the job's failure, or nil if there is none so far. It waits
// briefly if the cause of one is still coming in.
func (s *Server) Verdict() *Failure { return s.hub.verdict() }

// Close drops all connections. Ranks that have not left see a failure.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

// count adds to the number of sessions.
func (s *Server) count(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == 0 {
		s.vacant = make(chan struct{})
	}
	if s.sessions += delta; s.sessions == 0 {
		close(s.vacant)
	}
}

// vacated returns a channel that is closed once no rank is connected.
func (s *Server) vacated() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.vacant
}

func (s *Server) start(listener net.Listener) {
	s.listener = listener
	s.running.Go(func() { auth.Serve(s.ctx, listener, s.Secret, s.serve) })
}

// withdraw stops listening on outside addresses.
func (s *Server) withdraw() {
	if a, ok := s.listener.Addr().(*net.TCPAddr); ok && !a.IP.IsLoopback() {
		s.listener.Close()
	}
}
