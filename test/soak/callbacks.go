package soak

import (
	"sync/atomic"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// continuations leaves a plan's messages to callbacks, beside a ring of persistent
// operations that its callback restarts.
func continuations(a *actor) {
	plan, laps, n, id := a.traffic(), 1+a.plan.IntN(8), someSize(a.plan), a.plan.IntN(1<<30)
	options := mpi.ContinuationOptions{PollOnly: a.own.IntN(2) == 0, MaxPoll: a.own.IntN(3)}
	group, err := a.c.NewContinuations(options)
	a.check(err)
	var calls atomic.Int64
	for tag, m := range plan {
		if m.to == a.rank {
			buf := a.buffer(m.size)
			group.Attach(func(s []mpi.Status, err error) error {
				calls.Add(1)
				a.note(m.received(buf, tag, s[0], err))
				return err
			}, mpi.Irecv(a.c, buf, m.from, tag))
		}
		if m.from == a.rank {
			buf := a.payload(m.size, m.id)
			group.Attach(func(_ []mpi.Status, err error) error {
				calls.Add(1)
				clear(buf)
				return err
			}, mpi.Isend(a.c, buf, m.to, tag))
		}
	}

	in, out, lap := a.buffer(n), a.payload(n, id), 0
	receive, send := mpi.RecvInit(a.c, in, a.previous(), len(plan)), mpi.SendInit(a.c, out, a.next(), len(plan))
	var again mpi.Callback
	again = func(s []mpi.Status, err error) error {
		if clear(out); !a.note(message{a.previous(), a.rank, n, id + lap}.received(in, len(plan), s[0], err)) {
			return err
		}
		if lap++; lap < laps {
			mpitest.Fill(out, id+lap)
			group.Attach(again, receive.Start(), send.Start())
		}
		return nil
	}
	group.Attach(again, receive.Start(), send.Start())

	for range a.own.IntN(8) {
		_, err := group.Test()
		a.check(err)
	}
	a.check(group.Wait())
	sent, received := a.count(plan)
	a.check(same("the number of callbacks", int(calls.Load())+lap, sent+received+laps))
}

// streamQueue passes payloads round a ring, on the queue of the rank's stream if it
// has one.
func streamQueue(a *actor) {
	s := a.c.Stream()
	for range 1 + a.plan.IntN(12) {
		n, id := someSize(a.plan), a.plan.IntN(1<<30)
		in, out := a.buffer(n), a.buffer(n)
		fill := func() error { mpitest.Fill(out, id); return nil }
		verify := func() error { clear(out); return consume(in, n, id) }
		if s == nil {
			a.check(fill())
			_, err := mpi.Sendrecv(a.c, in, a.previous(), 0, out, a.next(), 0)
			a.check(err)
			a.check(verify())
			continue
		}
		var r mpi.Request
		a.check(s.Enqueue(fill))
		if a.own.IntN(2) == 0 {
			a.check(mpi.EnqueueIsend(a.c, out, a.next(), 0, &r))
			a.check(mpi.EnqueueRecv(a.c, in, a.previous(), 0, nil))
		} else {
			a.check(mpi.EnqueueIrecv(a.c, in, a.previous(), 0, &r))
			a.check(mpi.EnqueueSend(a.c, out, a.next(), 0))
		}
		a.check(s.EnqueueWait(&r))
		a.check(s.Enqueue(verify))
	}
	if s != nil {
		a.check(s.Wait())
	}
}
