package progress

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
)

// An Engine is one rank of a job.
type Engine struct {
	// trouble has the bit of each scope whose operations must ask obstacle.
	trouble atomic.Uint64
	// seated is set once some channel has had several members in one rank.
	seated atomic.Bool
	table  *matching.Table[*op]
	// meter is nil unless the job is recorded.
	meter *meter.Recorder
	// devices are those opened at the start. See allDevices.
	devices []*device
	// peers is indexed by rank.
	peers []peer
	rank  int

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
	// awaited is the sum of the devices'.
	awaited atomic.Int32
	// sleeps counts the times that a waiter has parked.
	sleeps  atomic.Int64
	home    home
	starter starter
	manners manners
	_       [128]byte
	// reserve is the part of the budget for unexpected messages that is not lent.
	reserve atomic.Int64

	job      bootstrap.Job
	settings settings.Settings
	// networks are those of each device's ports, nearest first.
	networks []*network
	// hosts counts the job's, and endpoints the devices that it opened at the start.
	hosts, endpoints int
	late             lateDevices
	packets          *packetpool.Pool
	heap             *sharedmem.Heap
	ctx              context.Context
	end              context.CancelCauseFunc
	// workers are the goroutines that Close waits for.
	workers sync.WaitGroup
	// closings counts the ranks that are heard to have closed.
	closings atomic.Int32
	// sweeps holds a request for a sweep.
	sweeps chan struct{}
	close  func() error
	// stopped is closed by noteStopped, once no operation is pending or can be.
	stopped      chan struct{}
	noteStopped  func()
	firstUnheard atomic.Pointer[error]
	// tables are those of opened channels.
	tables    [Tables]atomic.Pointer[matching.Table[*op]]
	hearing   hearing
	ledger    ledger
	recording recording
	noise     noiseLog
	// unwatch ends watchForHangs.
	unwatch func()

	mu sync.RWMutex
	// halt stops every operation: the job has failed, or the rank has closed.
	halt *cause
	// failure is the job's first, if it has failed.
	failure *bootstrap.Failure
	revoked map[revoked]*cause
	notices map[string]bool
	// memories holds what is registered, and registered counts all that ever was.
	memories   map[Key]*Memory
	registered uint64
}

// A peer is what a rank knows of each rank of its job, itself included.
type peer struct {
	// devices counts those that it opened at the start.
	devices uint32
	host    int32
	// links is how many of its links will say bye; see countBye. The engine's mu
	// guards both.
	byes, links uint32
	// closed is set once all its messages have arrived, and it takes no more.
	closed atomic.Bool
	// lost counts the sends that failed for that reason, unknown to their callers.
	lost atomic.Int32
}

// endpoint numbers a rank's device within the job.
func (e *Engine) endpoint(rank, index int) int { return index*len(e.peers) + rank }

// locate undoes endpoint.
func (e *Engine) locate(endpoint int) (rank, index int) {
	return endpoint % len(e.peers), endpoint / len(e.peers)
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

// Host numbers the host that a rank runs on. It is equal for ranks that can share
// memory, whatever transport they use. Hosts count from zero in the order of
// their lowest ranks, and every rank sees the same numbers.
func (e *Engine) Host(rank int) int { return int(e.peers[rank].host) }

// Transport names the back end that reaches a rank.
func (e *Engine) Transport(rank int) string { return e.networks[e.networkTo(rank)].Name }

// Devices returns the number of replicated devices that this rank opened at the start.
func (e *Engine) Devices() int { return len(e.devices) }

// Thresholds returns those of the transport that reaches this rank's own host.
func (e *Engine) Thresholds() Thresholds { return e.devices[0].ports[0].thresholds }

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
