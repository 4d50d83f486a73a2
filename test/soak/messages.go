package soak

import (
	"context"
	"errors"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// messages sends a plan in its order, by any calls. With few tags, a message that
// overtakes another has the wrong payload.
func messages(a *actor) {
	plan, tags := a.traffic(), 1+a.plan.IntN(3)
	a.exchange(plan, func(i int) int { return i % tags }, true)
}

// exactMessages keeps to all assertions.
func exactMessages(a *actor) { a.exchange(a.traffic(), func(i int) int { return i }, false) }

func (a *actor) exchange(plan []message, tagOf func(int) int, anyTag bool) {
	a.spawn(func(a *actor) { a.sendAll(plan, tagOf) })
	var later []func()
	blocks := a.own.IntN(3) > 0
	for i, m := range plan {
		if m.to != a.rank {
			continue
		}
		buf, tag := a.buffer(m.size+a.own.IntN(2)), tagOf(i)
		if anyTag && a.own.IntN(8) == 0 {
			tag = mpi.AnyTag
		}
		if !blocks || a.own.IntN(4) == 0 {
			r := mpi.Irecv(a.c, buf, m.from, tag)
			later = append(later, func() {
				s, err := a.complete(r)
				a.check(m.received(buf, tagOf(i), s, err))
			})
			continue
		}
		var s mpi.Status
		var err error
		switch a.pause(); a.own.IntN(6) {
		case 0:
			buf, s, err = mpi.RecvAlloc[byte](a.c, m.from, tag)
		case 1:
			s, err = mpi.Probe[byte](a.c, m.from, tag)
			a.check(err)
			a.check(same("a probe's count", s.Count, m.size))
			fallthrough
		default:
			s, err = mpi.Recv(a.c, buf, m.from, tag)
		}
		a.check(m.received(buf, tagOf(i), s, err))
	}
	runAll(later)
}

func runAll(steps []func()) {
	for _, step := range steps {
		step()
	}
}

func (a *actor) sendAll(plan []message, tagOf func(int) int) {
	var later []func()
	blocks := a.own.IntN(3) > 0
	for i, m := range plan {
		if m.from != a.rank {
			continue
		}
		buf := a.payload(m.size, m.id)
		if blocks && a.own.IntN(2) == 0 {
			a.pause()
			a.check(pick(a.own, []func(*mpi.Comm, []byte, int, int) error{mpi.Send[byte], mpi.Ssend[byte]})(a.c, buf, m.to, tagOf(i)))
			clear(buf)
			continue
		}
		r := mpi.Isend(a.c, buf, m.to, tagOf(i))
		later = append(later, func() {
			_, err := a.complete(r)
			a.check(err)
			clear(buf)
		})
	}
	runAll(later)
}

// wildcards takes a plan's messages from any source. Each sender's keep their order.
func wildcards(a *actor) {
	plan := a.traffic()
	a.spawn(func(a *actor) { a.sendAll(plan, func(i int) int { return i }) })
	largest, last := 0, make([]int, a.size)
	for _, m := range plan {
		largest = max(largest, m.size)
	}
	_, in := a.count(plan)
	bufs := [][]byte{a.buffer(largest), a.buffer(largest), a.buffer(largest)}
	for in > 0 {
		posted := make([]mpi.Request, min(in, 1+a.own.IntN(len(bufs))))
		for i := range posted {
			posted[i] = mpi.Irecv(a.c, bufs[i], mpi.AnySource, mpi.AnyTag)
		}
		for i, r := range posted {
			s, err := a.complete(r)
			a.check(err)
			a.check(plan[s.Tag].received(bufs[i], s.Tag, s, nil))
			a.check(same("overtaking", s.Tag < last[s.Source], false))
			last[s.Source] = s.Tag + 1
		}
		in -= len(posted)
	}
}

// cancellations passes messages round a ring, and cancels either end at some moment.
// Exactly those arrive whose sends do not report it.
func cancellations(a *actor) {
	plan := a.traffic()
	plan = plan[:min(len(plan), 24)]
	end := len(plan)
	a.spawn(func(a *actor) {
		sent := make([]bool, len(plan))
		for i, m := range plan {
			buf := a.payload(m.size, m.id)
			_, sent[i] = a.impatiently(
				func(c *mpi.Comm) (mpi.Status, error) { return mpi.Status{}, mpi.Ssend(c, buf, a.next(), i) },
				func(c *mpi.Comm) mpi.Request { return mpi.Isend(c, buf, a.next(), i) })
			clear(buf)
		}
		a.check(mpi.Send[byte](a.c, nil, a.next(), end))
		a.check(mpi.Send(a.c, sent, a.next(), end))
	})

	largest := 0
	for _, m := range plan {
		largest = max(largest, m.size)
	}
	bufs, arrived := [][]byte{a.buffer(largest), a.buffer(largest)}, make([]bool, len(plan))
	for turn := 0; ; turn++ {
		buf := bufs[turn%len(bufs)]
		s, ok := a.impatiently(
			func(c *mpi.Comm) (mpi.Status, error) { return mpi.Recv(c, buf, a.previous(), mpi.AnyTag) },
			func(c *mpi.Comm) mpi.Request { return mpi.Irecv(c, buf, a.previous(), mpi.AnyTag) })
		if !ok {
			time.Sleep(a.moment())
			continue
		}
		if s.Tag == end {
			break
		}
		m := plan[s.Tag]
		m.from, arrived[s.Tag] = a.previous(), true
		a.check(m.received(buf, s.Tag, s, nil))
	}
	sent, _, err := mpi.RecvAlloc[bool](a.c, a.previous(), end)
	a.check(err)
	for i := range plan {
		a.check(same("the arrival of a message", arrived[i], sent[i]))
	}
}

// impatiently does an operation in one of its two forms, and soon cancels it. It
// reports whether that came too late.
func (a *actor) impatiently(block func(*mpi.Comm) (mpi.Status, error), start func(*mpi.Comm) mpi.Request) (s mpi.Status, ok bool) {
	ctx, cancel := context.WithTimeout(context.Background(), a.moment())
	defer cancel()
	var err error
	switch a.own.IntN(3) {
	case 0:
		s, err = block(a.c.WithContext(ctx))
	case 1:
		s, err = a.complete(start(a.c.WithContext(ctx)))
	default:
		r := start(a.c)
		context.AfterFunc(ctx, r.Cancel)
		s, err = a.complete(r)
	}
	if !cancelled(err) {
		a.check(err)
	}
	return s, err == nil
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
