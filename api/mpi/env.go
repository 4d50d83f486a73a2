package mpi

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/progress"
)

// An Env is one rank's membership of a job.
type Env struct {
	engine  *progress.Engine
	world   *Comm
	streams streamSet
	halls   collective.Halls
	// windows has an attribute for each that is not freed.
	windows attributes
	// minted counts the communicator ids that this rank has made.
	minted atomic.Uint64
}

// Init joins the job that launched this process, or starts a job of one rank.
// The caller must Close the result: a rank that exits without fails the job.
func Init(opts ...Option) (*Env, error) {
	engine, err := progress.Join(opts...)
	if err != nil {
		return nil, err
	}
	return newEnv(engine), nil
}

func newEnv(engine *progress.Engine) *Env {
	env := &Env{engine: engine}
	all := make([]int32, engine.Size())
	for rank := range all {
		all[rank] = int32(rank)
	}
	rank := engine.Rank()
	env.minted.Store(largestBlock) // Those of rank 0 are the world's.
	world, self := progress.Group{Members: all, Rank: rank}, progress.Group{Members: all[rank : rank+1]}
	env.world = env.newComm(world, env.perNode(world), idBlock{0, largestBlock}, 0, origin{nil, "world", -1, -1})
	process := &seat{self: env.newComm(self, 1, idBlock{env.mint(freshBlock), freshBlock}, 1, origin{nil, "self", rank, -1})}
	env.world.shared.seat, process.self.shared.seat = process, process
	return env
}

// World returns the communicator of all ranks.
func (env *Env) World() *Comm { return env.world }

// Engine returns the engine under the rank's communicators.
func (env *Env) Engine() *progress.Engine { return env.engine }

// Close leaves the job. It waits for the streams' queues, and serves the other ranks
// until each send of this one has been received or its destination has closed. It
// reports what was not delivered, or the job's failure. Deferred past a panic, it
// fails the job.
func (env *Env) Close() error {
	if panicking() {
		_ = env.engine.Abort(panicStatus, "panicked") // Close reports it.
	}
	return env.leave()
}

// leave ends each thing before those that it may use: hooks, streams, then windows.
func (env *Env) leave() error {
	unheard := errors.Join(env.endAttributes(&env.world.Self().shared.attributes, &env.world.shared.attributes), env.freeStreams())
	for _, a := range env.windows.list() {
		defer a.value.(interface{ stop() }).stop()
	}
	if unheard = errors.Join(unheard, env.endAttributes(&env.windows)); unheard != nil {
		return errors.Join(env.engine.Close(), unheard)
	}
	return env.engine.Close()
}

// panicking reports whether a deferred call of a panic is on the caller's stack.
// Unlike recover, it leaves the panic alone, and sees through wrappers.
func panicking() bool {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == "runtime.gopanic" {
			return true
		}
	}
	return false
}
