package soak

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/progress"
)

// A method is a completion of the user's own type.
type method struct{ f func(progress.Event) }

func (m method) Complete(ev progress.Event) { m.f(ev) }

// completion returns one of some kind, which passes n events to verify, and spawns a
// goroutine that waits for them.
func (a *actor) completion(n int, verify func(progress.Event) error) progress.Completion {
	engine, ctx := a.c.Channel().Engine(), context.Background()
	take := func(ev progress.Event) {
		if a.note(ev.Err) {
			a.note(verify(ev))
		}
		if ev.Packet != nil {
			ev.Packet.Release()
		}
	}
	events := make(chan progress.Event, n)
	call := func(ev progress.Event) { take(ev); events <- progress.Event{} }
	var to progress.Completion
	next := func() progress.Event {
		select {
		case ev := <-events:
			return ev
		case <-a.c.Context().Done():
			return progress.Event{Err: context.Cause(a.c.Context())}
		}
	}
	kind := a.own.IntN(6)
	switch kind {
	case 0:
		q, batch := engine.NewQueue(), make([]progress.Event, 1)
		wait := pick(a.own, []func(context.Context, []progress.Event) (int, error){q.Wait, q.Doze})
		to, next = q, func() progress.Event {
			if _, err := wait(ctx, batch); err != nil {
				return progress.Event{Err: err}
			}
			return batch[0]
		}
	case 1:
		s := engine.NewSync(1)
		to, next = s, func() progress.Event {
			batch, err := s.Wait(ctx)
			if err != nil {
				return progress.Event{Err: err}
			}
			return batch[0]
		}
	case 2:
		to = progress.Chan(events)
	default:
		to = []progress.Completion{progress.Handler(call), progress.Borrower(call), method{call}}[kind-3]
	}
	a.spawn(func(a *actor) {
		for range n {
			ev := next()
			if a.check(ev.Err); kind < 3 {
				take(ev)
			}
		}
	})
	return to
}

// post makes a post with any protocol that it allows, until it is taken. The completion
// gets an event even if it is done at once.
func (a *actor) post(o progress.PostOptions, post func(progress.PostOptions) (progress.Outcome, error)) {
	o.Queue, o.Protocol = a.own.IntN(2) == 0, progress.Protocol(max(a.own.IntN(8)-4, 0))
	for {
		outcome, err := post(o)
		switch {
		case errors.Is(err, progress.ErrArgument) && o.Protocol != progress.BySize:
			o.Protocol = progress.BySize
		case err != nil:
			o.Completion.Complete(progress.Event{ID: o.ID, Err: err})
			return
		case outcome == progress.Done:
			o.Completion.Complete(progress.Event{ID: o.ID})
			return
		case outcome == progress.Posted:
			return
		default:
			runtime.Gosched()
		}
	}
}

// borrowing calls f with the rank's channel and a pool of few packets for that, and
// checks that all come back.
func (a *actor) borrowing(f func(*progress.Channel, *packetpool.Pool)) {
	const packets = 4
	pool, err := packetpool.New(packetpool.Config{PacketSize: 4 << 10, Limit: packets})
	a.check(err)
	f(new(a.c.Channel().WithPool(pool)), pool)
	a.join()
	for back := 0; back < packets; a.join() { // The loss of one hangs the round.
		if pool.Get() != nil {
			back++
		} else {
			time.Sleep(time.Millisecond) // A borrower has yet to return.
		}
	}
	a.check(pool.Close())
}

// postAll has send post the rank's messages of a plan, from packets where it can.
func (a *actor) postAll(plan []message, pool *packetpool.Pool, send func(i int, buf []byte, o progress.PostOptions) (progress.Outcome, error)) {
	out, _ := a.count(plan)
	bufs := make([][]byte, len(plan))
	done := a.completion(out, func(ev progress.Event) error { clear(bufs[ev.ID]); return nil })
	for i, m := range plan {
		if m.from != a.rank {
			continue
		}
		o := progress.PostOptions{Completion: done, ID: uint64(i)}
		if m.size <= pool.PacketSize() && a.own.IntN(2) == 0 {
			o.Packet = pool.Get()
		}
		var buf []byte
		if o.Packet != nil {
			buf = mpitest.Fill(o.Packet.Bytes()[:m.size], m.id)
		} else {
			buf = a.payload(m.size, m.id)
			bufs[i] = buf
		}
		a.post(o, func(o progress.PostOptions) (progress.Outcome, error) { return send(i, buf, o) })
	}
}

// posts moves a plan's messages by the engine's matched posts.
func posts(a *actor) {
	plan := a.traffic()
	a.borrowing(func(ch *progress.Channel, pool *packetpool.Pool) {
		a.spawn(func(a *actor) {
			a.postAll(plan, pool, func(i int, buf []byte, o progress.PostOptions) (progress.Outcome, error) {
				return ch.PostSend(buf, plan[i].to, i, o)
			})
		})
		_, in := a.count(plan)
		done := a.completion(in, func(ev progress.Event) error {
			return plan[ev.ID].received(ev.Data, int(ev.ID), mpi.Status(ev.Status), nil)
		})
		a.pause()
		for i, m := range plan {
			if m.to != a.rank {
				continue
			}
			var buf []byte
			if a.own.IntN(2) == 0 {
				buf = a.buffer(m.size)
			}
			_, err := ch.PostRecv(buf, pick(a.own, []int{m.from, m.from, progress.Any}), i, progress.PostOptions{Completion: done, ID: uint64(i)})
			a.check(err)
		}
	})
}

// activeMessages sends a plan's messages to a handler. Some have others as their parts.
func activeMessages(a *actor) {
	plan, handler := a.traffic(), a.plan.IntN(progress.MaxHandlers)
	partsOf := func(i int) []message { return plan[max(i-max(plan[i].id%16-12, 0), 0):i] }
	a.borrowing(func(ch *progress.Channel, pool *packetpool.Pool) {
		_, in := a.count(plan)
		a.check(ch.Handle(handler, a.completion(in, func(ev progress.Event) error {
			parts := partsOf(ev.Tag)
			err := same("the number of parts", len(ev.Parts), len(parts))
			for i := 0; err == nil && i < len(parts); i++ {
				err = consume(ev.Parts[i], parts[i].size, parts[i].id)
			}
			return errors.Join(err, plan[ev.Tag].received(ev.Data, ev.Tag, mpi.Status(ev.Status), nil))
		})))
		a.check(a.c.Barrier())
		a.postAll(plan, pool, func(i int, buf []byte, o progress.PostOptions) (progress.Outcome, error) {
			var parts [][]byte
			for _, m := range partsOf(i) {
				parts = append(parts, mpitest.Payload(m.size, m.id))
			}
			return ch.PostActive(buf, progress.Target{Rank: plan[i].to, Handler: handler, Tag: i}, o, parts...)
		})
	})
	a.check(a.c.Channel().Handle(handler, nil))
}
