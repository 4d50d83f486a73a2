package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
)

const gompi = "gompi"

// A suite holds what the cases call.
type suite struct {
	world  *mpi.Comm
	node   *rpc.Node
	rivals []caller
	// payload belongs to the case that runs.
	payload []byte
	// turn gets a value when this rank may make its call.
	turn chan rpc.None

	next, relay, meet, nap, pass *rpc.Func[int64, int64]
	length                       *rpc.Func[[]byte, int64]
	fetch                        *rpc.Func[rpc.None, []byte]
	lookUp                       *rpc.Func[map[string]int64, int64]
}

func newSuite(world *mpi.Comm) (*suite, error) {
	s := &suite{world: world, node: rpc.New(world), turn: make(chan rpc.None, 1)}
	// after registers a function that adds one after a step.
	after := func(name string, step func()) *rpc.Func[int64, int64] {
		return rpc.Register(s.node, name, func(_ context.Context, n int64) (int64, error) { step(); return n + 1, nil })
	}
	s.next = rpc.Register(s.node, "next", func(_ context.Context, n int64) (int64, error) { return n + 1, nil })
	s.relay = rpc.Register(s.node, "relay", func(ctx context.Context, n int64) (int64, error) {
		return s.next.Call(ctx, rpc.Caller(ctx), n)
	})
	// Of two calls, the first blocks until the second comes.
	meeting, arrivals := make(chan rpc.None), new(atomic.Int64)
	s.meet = after("meet", func() {
		if arrivals.Add(1)%2 == 1 {
			<-meeting
		} else {
			meeting <- rpc.None{}
		}
	})
	s.nap = after("nap", func() { time.Sleep(time.Millisecond) })
	s.pass = after("pass", func() { s.turn <- rpc.None{} })
	s.length = rpc.Register(s.node, "length", func(_ context.Context, b []byte) (int64, error) { return int64(len(b)), nil })
	s.fetch = rpc.Register(s.node, "fetch", func(context.Context, rpc.None) ([]byte, error) { return s.payload, nil })
	s.lookUp = rpc.Register(s.node, "look up", func(_ context.Context, m map[string]int64) (int64, error) { return m["n"] + 1, nil })
	for _, r := range rivals {
		call, err := r.connect(world)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		s.rivals = append(s.rivals, call)
	}
	return s, s.node.Start()
}

// A table collects rows.
type table []*row

func (t *table) add(name string, call caller) *row {
	r := &row{name: name, library: gompi, goroutines: 1, batch: 1, calls: only(client), computes: only(-1), call: call}
	*t = append(*t, r)
	return r
}

func only(rank int) func(int) bool { return func(r int) bool { return r == rank } }

// rows returns the cases. lasting is a context that could end, but does not.
func (s *suite) rows(lasting context.Context) (t table) {
	ctx := context.Background()
	call := func(n int64) (int64, error) { return s.next.Call(ctx, server, n) }
	for _, goroutines := range []int{1, 8, 64} {
		name := fmt.Sprint("callers=", goroutines)
		t.add(name, call).goroutines = goroutines
		for i, rival := range rivals {
			r := t.add(name, s.rivals[i])
			r.goroutines, r.library = goroutines, rival.name
		}
	}
	send := func(n int64) (int64, error) { return n + 1, s.next.Send(ctx, server, n) }
	t.add("one-way", send)
	t.add("one-way, callers=64", send).goroutines = 64
	t.add("own rank", func(n int64) (int64, error) { return s.next.Call(ctx, client, n) })
	t.add("own rank, one-way", func(n int64) (int64, error) { return n + 1, s.next.Send(ctx, client, n) })
	t.add("codec", func(n int64) (int64, error) { return s.lookUp.Call(ctx, server, map[string]int64{"n": n}) })

	t.add("context", func(n int64) (int64, error) { return s.next.Call(lasting, server, n) }).goroutines = 64
	t.add("context with a timeout", func(n int64) (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return s.next.Call(ctx, server, n)
	})
	for _, batch := range []int{1, 64} {
		t.add(fmt.Sprint("futures=", batch), futures(ctx, s.next, batch)).batch = batch
	}
	t.add("future's channel", func(n int64) (int64, error) {
		future := s.next.Go(ctx, server, n)
		<-future.Done()
		return future.Wait()
	})

	t.add("handler calls back", func(n int64) (int64, error) { return s.relay.Call(ctx, server, n) })
	t.add("handler blocks", func(n int64) (int64, error) {
		if err := s.meet.Send(ctx, server, n); err != nil {
			return 0, err
		}
		return s.meet.Call(ctx, server, n)
	}).batch = 2
	t.add("handlers sleep 1 ms", futures(ctx, s.nap, 1000)).batch = 1000
	t.add("busy client", call).computes = only(client)
	t.add("busy server", call).computes = only(server)

	s.crowds(ctx, &t, call, send)
	s.slices(ctx, &t)
	return t
}

// futures returns a caller that starts a batch of calls, and then waits for them.
func futures(ctx context.Context, f *rpc.Func[int64, int64], batch int) caller {
	started := make([]*rpc.Future[int64], batch)
	return func(n int64) (next int64, err error) {
		for i := range started {
			started[i] = f.Go(ctx, server, n)
		}
		for _, future := range started {
			if next, err = future.Wait(); err != nil {
				break
			}
		}
		return next, err
	}
}

// crowds adds the cases in which several ranks call.
func (s *suite) crowds(ctx context.Context, t *table, call, send caller) {
	rank, size := s.world.Rank(), s.world.Size()
	all, others := func(int) bool { return true }, func(r int) bool { return r != server }
	peer := func(n int64) int { return (rank + 1 + int(n)%(size-1)) % size }
	t.add("all to one", call).calls = others
	t.add("all to one, one-way", send).calls = others
	t.add("all to all", func(n int64) (int64, error) { return s.next.Call(ctx, peer(n), n) }).calls = all
	t.add("all to all, one-way", func(n int64) (int64, error) { return n + 1, s.next.Send(ctx, peer(n), n) }).calls = all
	t.add("all in turn", func(n int64) (int64, error) {
		if rank != client {
			<-s.turn
		}
		n, err := s.pass.Call(ctx, peer(0), n)
		if rank == client && err == nil {
			<-s.turn
		}
		return n, err
	}).inStep(all)
	t.add("all send, then quiesce", func(n int64) (int64, error) {
		return n + 1, errors.Join(s.next.Send(ctx, peer(n), n), s.node.Quiesce(ctx))
	}).inStep(all)
}

// slices adds the cases with long arguments and results.
func (s *suite) slices(ctx context.Context, t *table) {
	for _, size := range []int64{1, 256, 4 << 10, 16 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20} {
		t.add(fmt.Sprint("bytes=", size), func(n int64) (int64, error) {
			length, err := s.length.Call(ctx, server, s.payload)
			return n + 1 + length - size, err
		}).bytes = size
	}
	const size = 1 << 20
	t.add(fmt.Sprint("one-way, bytes=", size), func(n int64) (int64, error) {
		return n + 1, s.length.Send(ctx, server, s.payload)
	}).bytes = size
	t.add(fmt.Sprint("result, bytes=", size), func(n int64) (int64, error) {
		b, err := s.fetch.Call(ctx, server, rpc.None{})
		return n + 1 + int64(len(b)) - size, err
	}).bytes = size
}
