package soak

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// A role is what the goroutines of one rank in one activity share.
type role struct {
	round      *round
	name       string
	c          *mpi.Comm
	rank, size int
	// plan gives the same numbers on all ranks. Only the first goroutine draws on it.
	plan *rand.Rand

	mu     sync.Mutex
	blocks []block
}

// An actor is one goroutine of a role.
type actor struct {
	*role
	own     *rand.Rand
	spawned sync.WaitGroup
}

// perform runs f on a goroutine of its own, and waits for that and all that it spawns.
func (a *actor) perform(f func(*actor)) {
	var done sync.WaitGroup
	done.Go(func() { f(a) })
	done.Wait()
	a.spawned.Wait()
}

func (a *actor) spawn(f func(*actor)) {
	child := &actor{role: a.role, own: rand.New(rand.NewPCG(a.own.Uint64(), 0))}
	a.spawned.Go(func() { child.perform(f) })
}

// join waits for what a has spawned, and ends the goroutine if the job has failed.
func (a *actor) join() {
	a.spawned.Wait()
	a.check(context.Cause(a.c.Context()))
}

// note fails the job over an error, and reports whether there was none. Any goroutine
// may call it, and the role's other methods.
func (r *role) note(err error) bool {
	if err != nil {
		r.round.report(fmt.Errorf("%s, as rank %d of %d: %w", r.name, r.rank, r.size, err))
	}
	return err == nil
}

// check is note, but also ends the goroutine.
func (a *actor) check(err error) {
	if !a.note(err) {
		runtime.Goexit()
	}
}

func (a *actor) dup() *mpi.Comm {
	c, err := a.c.Dup()
	a.check(err)
	return c
}

func (a *actor) next() int     { return (a.rank + 1) % a.size }
func (a *actor) previous() int { return (a.rank + a.size - 1) % a.size }

func same[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %+v, not %+v", what, got, want)
	}
	return nil
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// upTo returns a number below 2^bits whose magnitude is evenly spread.
func upTo(r *rand.Rand, bits int) int { return r.IntN(1 << r.IntN(bits+1)) }

// someSize favours the sizes at which protocols change, and is seldom large.
func someSize(r *rand.Rand) int {
	switch n := r.IntN(100); {
	case n == 0:
		return r.IntN(3 << 20)
	case n < 20:
		return pick(r, []int{1, 32, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10}) + r.IntN(3) - 1
	}
	return upTo(r, 18)
}

// moment is about as long as a message takes, or a waiter spins.
func (a *actor) moment() time.Duration { return time.Duration(upTo(a.own, 20)) }

// pause sometimes lets the other side get ahead, or fall asleep.
func (a *actor) pause() {
	if a.own.IntN(8) == 0 {
		time.Sleep(a.moment())
	}
}

// complete sees a request to its end, in one of the ways that there are.
func (a *actor) complete(r mpi.Request) (mpi.Status, error) {
	switch a.own.IntN(4) {
	case 0:
		<-r.Done()
	case 1:
		_, s, err := mpi.WaitAny(r)
		return s, err
	case 2:
		for range 8 {
			if done, s, err := r.Test(); done {
				return s, err
			}
		}
	}
	return r.Wait()
}

// A block is a buffer with its margins.
type block struct {
	bytes  []byte
	shared bool
}

// buffer returns n zero bytes at any alignment, which may come from [mpi.Alloc].
//
// No payload has a zero in it. An activity clears each buffer as soon as it has it
// back, and the audit finds all zero. So whoever touches one too late, or beyond its
// ends, gets found out.
func (a *actor) buffer(n int) []byte { return a.bufferAt(a.own.IntN(16), n) }

func (a *actor) bufferAt(margin, n int) []byte {
	b := block{shared: a.own.IntN(4) == 0}
	if size := margin + n + 16; b.shared {
		var err error
		b.bytes, err = mpi.Alloc[byte](a.c, size)
		a.check(err)
	} else {
		b.bytes = make([]byte, size)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.blocks = append(a.blocks, b)
	return b.bytes[margin:][:n:n]
}

// payload returns a buffer that holds one.
func (a *actor) payload(n, id int) []byte { return mpitest.Fill(a.buffer(n), id) }

// consume checks that buf is the n-byte payload of id, and clears it.
func consume(buf []byte, n, id int) error {
	defer clear(buf)
	return mpitest.CheckPayload(buf, n, id)
}

// audit checks and frees the role's buffers.
func (a *actor) audit() {
	for _, b := range a.blocks {
		a.check(same("the number of zeros in a buffer after its use", bytes.Count(b.bytes, []byte{0}), len(b.bytes)))
		if b.shared {
			a.check(mpi.Free(a.c, b.bytes))
		}
	}
}

// A message is an entry of a plan.
type message struct{ from, to, size, id int }

// traffic plans some messages, which may be a burst of small ones between two ranks.
func (a *actor) traffic() []message {
	burst := a.plan.IntN(8) == 0
	plan := make([]message, 1+upTo(a.plan, 6))
	if burst {
		plan = make([]message, 1+a.plan.IntN(700))
	}
	for i := range plan {
		plan[i] = message{a.plan.IntN(a.size), a.plan.IntN(a.size), someSize(a.plan), a.plan.IntN(1 << 30)}
		if burst {
			plan[i].from, plan[i].to, plan[i].size = plan[0].from, plan[0].to, plan[i].size%48
		}
	}
	return plan
}

// count returns how many of a plan's messages the rank sends, and receives.
func (a *actor) count(plan []message) (out, in int) {
	for _, m := range plan {
		if m.from == a.rank {
			out++
		}
		if m.to == a.rank {
			in++
		}
	}
	return out, in
}

// received checks a receive of the message into buf.
func (m message) received(buf []byte, tag int, s mpi.Status, err error) error {
	if err == nil {
		err = same("a status", s, mpi.Status{Source: m.from, Tag: tag, Count: m.size})
	}
	if err != nil {
		return err
	}
	return consume(buf[:m.size], m.size, m.id)
}
