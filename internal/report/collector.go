// Package report gathers the ranks' updates, and writes a job's profile, its report
// and its trace. It runs in gompirun, or else in rank 0, so every program links it.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/profile"
)

// A Collector holds each rank's latest figures, and all events.
//
// It may be killed with its job, so it writes the profile at the start and as updates
// come, and the trace too once the job has failed.
type Collector struct {
	// writing is held while files are written, and taken before mu.
	writing sync.Mutex
	started time.Time

	mu    sync.Mutex
	files meter.Files
	// ranks is nil for those that are missing. An update never changes once it is here.
	ranks   []*meter.Update
	closed  int
	failure string
	// err is the first update that made no sense.
	err error
	// timer is set while a checkpoint is due. rest is how long the next will wait.
	timer    *time.Timer
	rest     time.Duration
	finished bool
}

const (
	// shortestRest is the least time between checkpoints, and restFactor how many
	// times its own length one is followed by.
	shortestRest, restFactor = time.Second, 50
	// lastWords is how long after a failure the other ranks' updates are awaited.
	lastWords = 100 * time.Millisecond
)

// Open returns the collector of a job of that many ranks, whose rank 0 may name other
// files. It writes them at once, with every rank missing: so a job does not run for
// nothing, and those of an earlier job do not pass for its own.
func Open(ranks int, files meter.Files) (*Collector, error) {
	files, err := absolute(files)
	if err != nil {
		return nil, err
	}
	c := &Collector{files: files, started: time.Now().UTC(), ranks: make([]*meter.Update, ranks), rest: shortestRest}
	if j := c.snapshot(false, ""); j != nil {
		if _, err := j.write(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Take takes a rank's encoded update.
func (c *Collector) Take(rank int, data []byte) {
	u, err := meter.Decode(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	last := cmp.Or(c.ranks[rank], new(meter.Update))
	if err == nil && (len(u.Seats) < len(last.Seats) || len(u.Names) < len(last.Names) || !validPeers(u.Rank.Peers, len(c.ranks))) {
		err = errors.New("it does not fit the job")
	}
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("the profile of rank %d: %w", rank, err))
		return
	}
	if c.finished || last.Rank.State == profile.Closed {
		return
	}
	u.Rank.Rank, u.Events, c.ranks[rank] = rank, append(last.Events, u.Events...), u
	if u.Rank.State == profile.Closed {
		c.closed++
	}
	if rank == 0 {
		c.files = cmp.Or(u.Files, c.files)
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(c.rest, c.checkpoint)
	}
	if c.failure == "" && u.Failure != "" {
		c.failure = u.Failure
		c.timer.Reset(lastWords)
	}
}

func validPeers(peers []profile.Peer, ranks int) bool {
	for _, p := range peers {
		if uint(p.Rank) >= uint(ranks) {
			return false
		}
	}
	return true
}

// Complete reports whether every rank has closed.
func (c *Collector) Complete() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed == len(c.ranks)
}

func (c *Collector) checkpoint() {
	c.writing.Lock()
	defer c.writing.Unlock()
	start := time.Now()
	if j := c.snapshot(false, ""); j != nil {
		if j.Failure == "" {
			j.files.Trace = ""
		}
		_, _ = j.write() // Finish meets the same trouble.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rest = max(shortestRest, restFactor*time.Since(start))
}

// Finish writes the files for good, and returns a summary. The failure, if not empty,
// is the job's. If no file is wanted, and in later calls, it does nothing.
func (c *Collector) Finish(failure string) (summary string, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	j := c.snapshot(true, failure)
	if j == nil {
		return "", nil
	}
	summary, err = j.write()
	return summary, errors.Join(j.err, err)
}

// A job is what a collector knew at one moment.
type job struct {
	profile.Profile
	files meter.Files
	// updates leaves out the ranks that are missing.
	updates []*meter.Update
	err     error
}

// snapshot returns nil if there is nothing to write.
func (c *Collector) snapshot(last bool, failure string) *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.timer = nil; c.finished || c.files == (meter.Files{}) {
		return nil
	}
	c.finished = last
	j := &job{files: c.files, err: c.err}
	j.Version, j.Started, j.Failure = profile.Version, c.started, cmp.Or(failure, c.failure)
	if !last && !rewritable(j.files.Trace) {
		j.files.Trace = ""
	}
	for rank, u := range c.ranks {
		r := profile.Rank{Rank: rank, State: profile.Missing}
		if u != nil {
			r, j.updates = u.Rank, append(j.updates, u)
		}
		j.Ranks = append(j.Ranks, r)
	}
	if len(j.updates) > 0 {
		j.Program = j.updates[0].Program
	}
	return j
}
