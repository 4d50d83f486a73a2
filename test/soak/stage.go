package soak

import (
	"fmt"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/progress"
)

// stage plays an activity on a communicator of some kind, and frees the actor's.
func (a *actor) stage(act activity, mayStream bool) {
	var (
		comms  = make([]*mpi.Comm, 1)
		stream *mpi.Stream
		err    error
	)
	kind := pick(a.plan, []string{"duplicate", "duplicate", "split", "threads", "stream", "streams", "asserted"})
	if mayStream && (kind == "stream" || kind == "streams") && a.own.IntN(4) > 0 {
		stream = a.stream()
		defer func() { a.note(stream.Free()) }()
	}
	switch kind {
	case "duplicate":
		_, err = a.complete(a.c.Idup(&comms[0]))
	case "split":
		comms[0], err = a.c.Split(a.own.IntN(2), a.own.IntN(4))
	case "threads":
		comms, err = a.c.Threads(a.own.IntN(3) + max(1-a.rank, 0))
	case "stream":
		comms[0], err = a.c.OnStream(stream)
	case "streams":
		comms, err = a.c.OnStreams(stream, nil)
	case "asserted":
		act.play = exactMessages
		comms[0], err = a.c.DupWith(mpi.Assertion(1 + a.plan.IntN(7)))
	}
	a.check(err)
	a.playOn(comms, fmt.Sprintf("%s, %s", a.name, kind), act.play)
	a.check(a.c.Free())
}

// playOn has a role play on each communicator, waits for all, and frees them.
func (a *actor) playOn(comms []*mpi.Comm, name string, play func(*actor)) {
	seed := a.plan.Uint64()
	for _, c := range comms {
		a.spawn(func(*actor) {
			a.round.cast(c, name, seed).perform(func(a *actor) {
				play(a)
				a.join()
				a.check(c.Barrier())
				a.audit()
				a.check(c.Free())
			})
		})
	}
	a.join()
}

// stream returns a new one in some mode of progress. A manual one is served until it
// is freed.
func (a *actor) stream() *mpi.Stream {
	s, err := a.c.NewStream()
	a.check(err)
	switch a.own.IntN(8) {
	case 0:
		a.check(s.SetProgress(progress.Polling))
	case 1:
		a.check(s.SetProgress(progress.Manual))
		go func() {
			for s.SetProgress(progress.Manual) == nil {
				for s.Progress() {
				}
				time.Sleep(50 * time.Microsecond)
			}
		}()
	}
	return s
}
