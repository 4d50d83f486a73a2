package taskgraph

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
	"github.com/gompi/gompi/progress"
)

// Run calls seed, unless that is nil, as this rank's first task, and runs all that
// follow. It ends in a fence: it returns once no task is running or ready, and no
// value is on its way, on any rank. It is a collective of the graph's communicator.
//
// Tasks that are left with missing inputs make it return an [*IncompleteError]. If a
// task fails or panics, or ctx ends, on any rank, no further tasks start, and every
// rank returns an [*Error] once those that are running have returned.
//
// Either way nothing is left of the run, and the graph can grow and run again.
func (g *Graph) Run(ctx context.Context, seed func(t *Task) error) (err error) {
	if g.running.Swap(true) {
		return badArgument("the graph is running already")
	}
	defer g.running.Store(false)
	c, err := g.comm.Dup()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.Free()) }()
	r := newRun(ctx, g.plan, c)
	defer r.cancel(nil)
	if err := r.channel.Handle(handler, r.queue); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, r.hangUp()) }()
	if err := r.agree(ctx); err != nil {
		return err
	}
	if seed != nil {
		r.crew.workers[0].push(seedJob(seed), 0)
	}
	return r.fence(ctx)
}

// A run is one call of [Graph.Run] on one rank. It has a communicator of its own, so
// its messages meet no other's.
type run struct {
	plan       *plan
	comm       *mpi.Comm
	rank, size int
	channel    *progress.Channel
	queue      *progress.Queue
	recorded   bool
	began      time.Time

	// stopped is set, and ctx ended, once the run has failed anywhere. failure is
	// set if that was news to this rank.
	stopped atomic.Bool
	ctx     context.Context
	cancel  context.CancelCauseFunc
	failure atomic.Pointer[error]

	crew     crew
	wave     wave
	flush    flusher
	mailings sync.Pool

	// numbers has that of the next message to each rank. lent weighs the messages
	// whose memory the engine has yet to return.
	numbers              []atomic.Int64
	sent, received, lent atomic.Int64
}

func newRun(ctx context.Context, p *plan, c *mpi.Comm) *run {
	ch := c.Channel()
	r := &run{
		plan: p, comm: c, rank: c.Rank(), size: c.Size(), channel: ch, queue: ch.Engine().NewQueue(),
		numbers: make([]atomic.Int64, c.Size()), began: time.Now(), recorded: c.Recorded(),
	}
	c.SetLabel("task graph")
	// Only stop ends it, so no task can take the end of ctx for a failure of its own.
	r.ctx, r.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	r.crew.hire(r, cmp.Or(max(p.workers, 0), ch.CPUs()))
	if r.size > 1 && slices.ContainsFunc(p.inputs, func(in *terminal) bool { return in.access == awaits }) {
		r.flush.needed, r.flush.sources = true, make([]source, r.size)
	}
	p.codec = value.CodecOf(c)
	return r
}

func (r *run) age() time.Duration { return time.Since(r.began) }

// A seedJob is the first task of a rank.
type seedJob func(*Task) error

func (seedJob) String() string { return "seed" }
func (seedJob) recycle()       {}

func (s seedJob) perform(t *Task) error {
	t.node = &t.worker.run.plan.seed
	return s(t)
}

// stop has this rank start no more tasks, and reports whether that is news.
func (r *run) stop(cause error) bool {
	news := !r.stopped.Swap(true)
	if news {
		r.cancel(cause)
	}
	return news
}

// fail stops all ranks. Later failures are taken to follow from the first.
func (r *run) fail(err error) {
	if r.stop(err) {
		r.failure.Store(&err)
		r.tellAll(verbStop)
	}
}

// abandon fails a run whose messages may be lost, so that no wave could end it. That
// happens only when the job has failed.
func (r *run) abandon(err error) {
	r.fail(err)
	r.crew.dismiss()
}

// watch fails the run when ctx ends, until the function that it returns has returned.
func (r *run) watch(ctx context.Context) (unwatch func()) {
	failed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(failed)
		r.fail(&Error{Rank: r.rank, Err: context.Cause(ctx)})
	})
	return func() {
		if !stop() {
			<-failed
		}
	}
}

// fence runs tasks until the run has ended on all ranks, and returns its outcome.
func (r *run) fence(ctx context.Context) error {
	unwatch, unwatchComm := r.watch(ctx), r.watch(r.plan.comm.Context())
	r.crew.work()
	unwatch()
	unwatchComm()
	failure, err := r.conclude()
	if err == nil && failure != nil {
		// A context may have ended at the last moment, with its news still on the way.
		r.crew.work()
	}
	return cmp.Or(err, failure)
}

// hangUp takes no more messages, and waits until the engine has returned all memory.
func (r *run) hangUp() error {
	for _, t := range r.plan.templates {
		t.forget()
	}
	err := r.channel.Handle(handler, nil)
	var events [batch]progress.Event
	for n := 0; err == nil && (r.lent.Load() > 0 || r.queue.Len() > 0); {
		n, err = r.queue.Wait(context.Background(), events[:])
		r.account(events[:n])
	}
	return err
}
