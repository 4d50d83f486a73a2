// Package soak is a seeded workload that mixes all of gompi's interfaces, and checks
// every byte that they move.
//
// In each round, a few activities run at once, each on a new communicator of some
// kind. All ranks draw the same plan from the round's seed. Timing, and so what gets
// cancelled, differs from run to run.
package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

const (
	// lanes is how many activities run at once. The first streamLanes may use a stream.
	lanes, streamLanes = 3, 2
	// patience is how long a round may take.
	patience = 2 * time.Minute
)

// An activity is one rank's part in a use of an interface.
type activity struct {
	name string
	play func(*actor)
}

var activities = []activity{
	{"messages", messages}, {"wildcards", wildcards}, {"cancellations", cancellations},
	{"collectives", collectives}, {"windows", windows},
	{"continuations", continuations}, {"stream queue", streamQueue},
	{"posts", posts}, {"active messages", activeMessages}, {"remote memory", remoteMemory},
	{"rpc", calls}, {"task graph", taskGraph},
}

// A round is one rank's record of what went wrong.
type round struct {
	world *mpi.Comm

	mu sync.Mutex
	// fault is the first error that the job's failure does not explain, and failure
	// the first that it does.
	fault, failure error
}

// Round plays the round of a seed. It is collective. If anything goes wrong it fails
// the job, and its error matches [mpi.ErrFailed] only if that is all that this rank
// has seen. It ends the process if it hangs.
func Round(world *mpi.Comm, seed uint64) error {
	defer time.AfterFunc(patience, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("soak: rank %d hangs in round %#x", world.Rank(), seed))
	}).Stop()
	r := &round{world: world}
	r.cast(world, fmt.Sprintf("round %#x", seed), seed).perform(func(a *actor) {
		for lane := range lanes {
			act, seed := pick(a.plan, activities), a.plan.Uint64()
			player := r.cast(a.dup(), a.name+", "+act.name, seed)
			a.spawn(func(*actor) { player.perform(func(a *actor) { a.stage(act, lane < streamLanes) }) })
		}
		if a.own.IntN(8) == 0 {
			a.pause()
			runtime.GC()
		}
	})
	if r.fault != nil {
		return r.fault
	}
	return r.failure
}

func (r *round) report(err error) {
	r.mu.Lock()
	first := &r.fault
	if errors.Is(err, mpi.ErrFailed) {
		first = &r.failure
	}
	if *first == nil {
		*first = err
	}
	r.mu.Unlock()
	_ = r.world.Channel().Engine().Abort(1, err.Error()) // Round returns the cause.
}

// cast returns the actor of c's rank in a plan.
func (r *round) cast(c *mpi.Comm, name string, seed uint64) *actor {
	return &actor{
		role: &role{round: r, name: name, c: c, rank: c.Rank(), size: c.Size(), plan: rand.New(rand.NewPCG(seed, 0))},
		own:  rand.New(rand.NewPCG(seed, uint64(1+c.Rank()))),
	}
}

// Connect has every device that rounds use talk to every other, so that they need no
// further connection. It is collective.
func Connect(world *mpi.Comm) error {
	r := &round{world: world}
	r.cast(world, "connecting", 0).perform(func(a *actor) {
		first, err := mpi.Alloc[byte](world, 1) // The heap has a descriptor too.
		a.check(err)
		a.check(mpi.Free(world, first))
		streams := make([]*mpi.Stream, world.Channel().Engine().Devices())
		for range streamLanes {
			s, err := world.NewStream()
			a.check(err)
			defer func() { a.note(s.Free()) }()
			streams = append(streams, s)
		}
		comms, err := world.OnStreams(streams...)
		a.check(err)
		a.playOn(comms, a.name, func(a *actor) {
			var all []mpi.Request
			for peer := range a.size {
				all = append(all, mpi.Irecv[byte](a.c, nil, peer, 0), mpi.Isend[byte](a.c, nil, peer, 0))
			}
			a.check(mpi.WaitAll(all...))
		})
	})
	return errors.Join(r.fault, r.failure)
}
