package launch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise/watch"
	"github.com/gompi/gompi/internal/settings"
)

// signalLag is how long a signal that reached both a rank and the front may take
// to come down the lifeline.
const signalLag = 100 * time.Millisecond

// runRanks runs this host's part of a job, until no process is left.
func (s *supervisor) runRanks(j *job, p part, shares map[int]share, stdin *os.File) {
	if err := s.startRanks(j, p, shares, stdin); err != nil {
		s.fail(startStatus(err), "%v", err)
	}
	s.settle()
	s.await(s.server.Failed(), s.childrenEnded)
	s.clear()
}

// startRanks starts as many ranks as it can before the job fails.
func (s *supervisor) startRanks(j *job, p part, shares map[int]share, stdin *os.File) error {
	watcher := sync.OnceValues(func() (string, error) { return watch.Serve(len(p.ranks()), j.Secret) })
	for i, ranks := range p.Ranks {
		if len(ranks) == 0 {
			continue
		}
		c, err := j.Programs[i].locate()
		if err != nil {
			return err
		}
		c.environ = override(os.Environ(), slices.Concat(c.environ, j.Environ, j.Programs[i].Environ)...)
		if set, _ := settings.Load(c.environ); set.Noise { // The ranks report a bad setting.
			entry, err := watcher()
			if err != nil {
				return err
			}
			c.environ = override(c.environ, entry)
		}
		for _, rank := range ranks {
			if s.failed() {
				return nil
			}
			if c.files = []*os.File{s.null}; rank == 0 {
				c.files[0] = stdin
			}
			if err := s.startRank(c, rank, shares[rank]); err != nil {
				return fmt.Errorf("cannot start rank %d: %w", rank, err)
			}
		}
	}
	return nil
}

func (s *supervisor) startRank(c child, rank int, share share) error {
	for _, sink := range []*sink{s.output.stdout, s.output.stderr} {
		w, err := s.output.pipe(&stream{sink: sink, tag: s.output.tagOf(rank)})
		if err != nil {
			return err
		}
		defer w.Close()
		c.files = append(c.files, w)
	}
	own := s.server.Environ(rank)
	if bootstrap.Getenv(c.environ, "GOMAXPROCS") == "" {
		own = append(own, "GOMAXPROCS="+strconv.Itoa(share.procs))
	}
	c.environ = override(c.environ, own...)
	defer pin(share.pinned)()
	return s.spawn(c, func(ws syscall.WaitStatus) { s.rankEnded(rank, ws) })
}

func (s *supervisor) rankEnded(rank int, ws syscall.WaitStatus) {
	status, cause := describe(ws)
	switch syscall.Signal(status - statusSignalBase) {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		// If the whole group got the signal, as with Ctrl-C, no rank is at fault.
		select {
		case <-s.server.Failed():
		case <-time.After(signalLag):
		}
	}
	s.server.Exited(rank, status, cause)
}
