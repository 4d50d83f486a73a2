// Package meter records what one rank does, for its profile and its trace.
//
// Memory is bounded: by the job's ranks, mostBooks, mostCells, and the trace's quota.
// A recorder's lock is taken under the engine's, so nothing here calls out.
package meter

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/profile"
)

// A Recorder holds one rank's figures. It is safe for concurrent use.
type Recorder struct {
	// peers is indexed by rank.
	peers []atomic.Pointer[Traffic]

	mu sync.Mutex
	// began and ended bound the rank's life. ended is zero while that lasts.
	began, ended time.Duration
	// open counts what is in progress, by role. That last changed at since, up to which
	// communicating is summed.
	open                 [roles]int
	since, communicating time.Duration

	books  []*book
	others *book
	// names has the number of each operation in nameList.
	names    map[Name]int32
	nameList []Name
	// cells counts those of spans, in all books.
	cells int

	// quota is how many more events the trace takes. dropped counts those beyond.
	tracing        bool
	quota, dropped int
	events         []Event
}

// New returns the recorder of a rank in a job of the given size. It keeps that many
// events for a trace, if any.
func New(ranks, events int) *Recorder {
	return &Recorder{
		peers: make([]atomic.Pointer[Traffic], ranks), began: proc.Now(),
		names: map[Name]int32{}, tracing: events > 0, quota: events,
	}
}

// Start restarts the rank's clock, before its first call.
func (r *Recorder) Start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.began = proc.Now()
}

// Stop stops the rank's clock. Calls still count.
func (r *Recorder) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := proc.Now()
	r.communicating, r.ended = r.communicatingAt(now), now
}

// A Role says how a stretch of time bears on that of its rank, which communicates while
// somebody is Waiting and nobody Working.
type Role uint8

// The roles.
const (
	Neutral Role = iota
	Waiting
	Working
	roles
)

func (r *Recorder) communicatingAt(now time.Duration) time.Duration {
	if r.open[Waiting] == 0 || r.open[Working] > 0 || r.ended != 0 {
		return r.communicating
	}
	return r.communicating + now - r.since
}

// enter notes the start of a stretch, and returns the time.
func (r *Recorder) enter(role Role) time.Duration {
	r.mu.Lock()
	now := r.change(role, 1)
	r.mu.Unlock()
	return now
}

// leave undoes enter, under the lock.
func (r *Recorder) leave(role Role) time.Duration { return r.change(role, -1) }

// change reads the clock under the lock, which keeps the changes in order.
func (r *Recorder) change(role Role, by int) time.Duration {
	now := proc.Now()
	r.communicating, r.since = r.communicatingAt(now), now
	r.open[role] += by
	return now
}

// Traffic counts what a rank has moved to and from one peer; see [profile.Peer].
type Traffic struct{ Messages, Sent, Read atomic.Int64 }

// Message counts one that was sent.
func (t *Traffic) Message(bytes int) {
	t.Messages.Add(1)
	t.Sent.Add(int64(bytes))
}

// Peer returns the counts for a rank of the job.
func (r *Recorder) Peer(rank int) *Traffic {
	slot := &r.peers[rank]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new(Traffic))
	}
	return slot.Load()
}

// Describe fills in a rank's times, communicators and peers, as far as r knows them.
func (r *Recorder) Describe(rank *profile.Rank) {
	for peer := range r.peers {
		if t := r.peers[peer].Load(); t != nil {
			if p := (profile.Peer{Rank: peer, Messages: t.Messages.Load(), Sent: t.Sent.Load(), Read: t.Read.Load()}); p != (profile.Peer{Rank: peer}) {
				rank.Peers = append(rank.Peers, p)
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := cmp.Or(r.ended, proc.Now())
	rank.Elapsed, rank.Communicating = now-r.began, r.communicatingAt(now)

	// Several members of a communicator may live in one rank.
	merged := map[string]*book{}
	for _, b := range r.books {
		sum := merged[b.Comm]
		if sum == nil {
			sum = newBook(b.Seat, b.size)
			merged[b.Comm] = sum
		}
		sum.Label = cmp.Or(sum.Label, b.Label)
		for k, c := range b.cells {
			sum.cell(k).add(*c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		rank.Communicators = append(rank.Communicators, merged[name].describe(r.nameList))
	}
}
