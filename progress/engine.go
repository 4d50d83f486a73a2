package progress

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
)

// An Engine is one rank of a job.
type Engine struct {
	// trouble has the bit of each scope whose operations must ask obstacle.
	trouble atomic.Uint64
	table   *matching.Table[*op]
	devices []*device
	// peers is indexed by rank, and owners gives each endpoint's rank.
	peers  []peer
	owners []int32
	rank   int

	// spin is how long a waiter polls. sharesCores is set if the host's ranks
	// outnumber its cores, sharesProcessors if this process's outnumber Go's
	// processors, and crowded if either is.
	spin                                   time.Duration
	sharesCores, sharesProcessors, crowded bool

	_ [128]byte
	// queued counts waiters that are in Go's run queue: they have yielded, or
	// have been woken.
	queued atomic.Int32
	_      [128]byte
	// reserve is the part of the budget for unexpected messages that is not lent.
	reserve atomic.Int64

	job        bootstrap.Job
	transport  string
	thresholds Thresholds
	packets    *packetpool.Pool
	heap       *sharedmem.Heap
	ctx        context.Context
	end        context.CancelCauseFunc
	// workers are the goroutines that Close waits for.
	workers sync.WaitGroup
	// sweeps holds a request for a sweep.
	sweeps chan struct{}
	close  func() error

	mu sync.RWMutex
	// halt stops every operation: the job has failed, or the rank has closed.
	halt *cause
	// failure is the job's first, if it has failed.
	failure *bootstrap.Failure
	revoked map[revoked]*cause
	notices map[string]bool
}

// A peer is what a rank knows of each rank of its job, itself included.
type peer struct {
	// Its endpoints are numbered from first.
	first, devices uint32
	// budget is its budget for unexpected messages.
	budget int
	// links is how many of its links will say bye; see countBye. The engine's mu
	// guards both.
	byes, links uint64
	// closed is set once all its messages have arrived, and it takes no more.
	closed atomic.Bool
	// lost counts the sends that failed for that reason, unknown to their callers.
	lost atomic.Int64
}

// endpoint returns the peer's device for a lane.
func (p *peer) endpoint(lane uint32) int {
	if lane >= p.devices {
		lane %= p.devices
	}
	return int(p.first + lane)
}

// Thresholds are the sizes, in bytes, at which the protocol changes.
type Thresholds struct {
	// Inline is the largest payload that travels inside its descriptor.
	Inline int
	// Eager is the largest payload that is sent before its receive is known.
	// Larger ones take a rendezvous, and if it is zero, all do.
	Eager int
}

// Rank returns this rank's number in the job.
func (e *Engine) Rank() int { return e.rank }

// Size returns the number of ranks in the job.
func (e *Engine) Size() int { return len(e.peers) }

// Transport names the back end in use.
func (e *Engine) Transport() string { return e.transport }

// Devices returns the number of this rank's replicated devices.
func (e *Engine) Devices() int { return len(e.devices) }

// Thresholds returns those in force.
func (e *Engine) Thresholds() Thresholds { return e.thresholds }

// Launched reports whether a launcher started the rank. If so, the launcher
// prints the job's failure.
func (e *Engine) Launched() bool { return e.job.Info().Launched }

// Context ends when the job fails or the rank has closed. Its cause says which.
func (e *Engine) Context() context.Context { return e.ctx }

// Alloc returns n zeroed bytes that peers on this host can copy without a system
// call. The memory is recycled but never unmapped, and grants no access by itself.
func (e *Engine) Alloc(n int) ([]byte, error) {
	if e.ctx.Err() != nil {
		return nil, e.haltError("allocate")
	}
	buf, err := e.heap.Alloc(n)
	if err != nil {
		return nil, fmt.Errorf("gompi: rank %d: allocate: %w", e.rank, err)
	}
	return buf, nil
}

// Free recycles memory from Alloc.
func (e *Engine) Free(buf []byte) error {
	if err := e.heap.Free(buf); err != nil {
		return fmt.Errorf("gompi: rank %d: free: %w: %w", e.rank, ErrArgument, err)
	}
	return nil
}
