package taskgraph

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/gompi/gompi/progress"
)

// A Task is the handle of a running task. Any goroutine may use it, but only until
// the task returns.
type Task struct {
	worker *worker
	job    job
	node   *node
	slots  []slot
}

// Context returns a context that ends when the run fails, on any rank.
func (t *Task) Context() context.Context { return t.worker.run.ctx }

// check ends the run if err is not nil, and blames the task.
func (t *Task) check(err error) {
	if err == nil {
		return
	}
	failure := &Error{Rank: t.worker.run.rank, Err: err}
	if t.job != nil {
		failure.Task = t.job.String()
	}
	t.worker.run.fail(failure)
}

// A worker runs one task at a time. The tasks that those make ready join its queue,
// from which others may steal. Nothing else does, so an idle worker's queue is empty.
type worker struct {
	run   *run
	index int
	task  Task
	// turns counts its looks for a job.
	turns int
	// alarm ends its sleep.
	alarm chan struct{}
	// seen has the others' stamps at its last look.
	seen []uint64
	// listening is the context of its waits for events, until hush ends it.
	listening context.Context
	hush      context.CancelFunc
	heard     [1]progress.Event

	mu    sync.Mutex
	ready readyQueue
	// intake estimates the bytes from other ranks that those jobs hold.
	intake int
	_      [64]byte // No cache line is shared with the next worker.
}

// work runs tasks until the run ends. If a user's function ends the goroutine, the
// run fails and another goroutine takes over.
func (w *worker) work() {
	ended := false
	defer func() {
		if ended {
			return
		}
		err := errors.New("runtime.Goexit was called")
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
		w.task.check(err)
		w.task = Task{worker: w}
		w.run.crew.goroutines.Go(w.work)
	}()
	for j := w.next(); j != nil; j = w.next() {
		if !w.run.stopped.Load() {
			w.execute(j)
		}
	}
	ended = true
}

// execute is the one place where a task runs.
func (w *worker) execute(j job) {
	t := &w.task
	t.job = j
	if w.run.recorded {
		t.check(w.run.record(t))
	} else {
		t.check(j.perform(t))
	}
	t.job, t.node = nil, nil
	j.recycle()
}

const (
	// A worker has a backlog from that many jobs, and is swamped from that intake.
	backlog = 1024
	swamp   = 64 << 20
	// Fewer bytes than notable cannot swamp it before it has a backlog.
	notable = swamp / backlog
)

// next returns the worker's next job, or nil once the run has ended.
//
// What has arrived may be more urgent than what is ready, so it comes first. But a
// worker with a backlog takes only about one event per task, and one that is swamped
// none, which lets flow control slow the senders.
func (w *worker) next() job {
	w.turns++
	for i, due := 0, w.turns%batch == 0; i < backlog/batch && (due || w.run.queue.Len() > 0); i, due = i+1, false {
		if jobs, intake := w.load(); intake >= swamp || jobs >= backlog && !due {
			break
		}
		w.poll()
	}
	for {
		if j := w.pop(); j != nil {
			return j
		}
		if !w.seek() {
			return nil
		}
	}
}

func (w *worker) load() (jobs, intake int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ready.len(), w.intake
}

func (w *worker) pending() int {
	jobs, _ := w.load()
	return jobs
}

func (w *worker) pop() job {
	w.mu.Lock()
	j := w.ready.pop()
	if w.intake > 0 { // The job takes its share.
		w.intake -= w.intake / min(w.ready.len()+1, backlog)
	}
	w.mu.Unlock()
	return j
}

func (w *worker) push(j job, priority int) {
	w.mu.Lock()
	w.ready.push(j, priority)
	w.mu.Unlock()
	w.run.crew.recruit()
}
