package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
)

const gompi = "gompi"

// A row is one case with one library.
type row struct {
	name, library string
	goroutines    int
	call          caller
	// mutual has the server make the same calls to the client meanwhile.
	mutual bool
	// rates holds the calls a second of each round.
	rates []float64
}

// A suite holds what the cases call.
type suite struct {
	world  *mpi.Comm
	node   *rpc.Node
	rivals []caller

	next, relay, yield *rpc.Func[int64, int64]
	length             *rpc.Func[[]byte, int64]
}

func newSuite(world *mpi.Comm) (*suite, error) {
	s := &suite{world: world, node: rpc.New(world)}
	s.next = rpc.Register(s.node, "next", func(_ context.Context, n int64) (int64, error) { return n + 1, nil })
	s.relay = rpc.Register(s.node, "relay", func(ctx context.Context, n int64) (int64, error) {
		return s.next.Call(ctx, rpc.Caller(ctx), n)
	})
	// Of two calls, the first blocks until the second comes.
	meeting, arrivals := make(chan rpc.None), new(atomic.Int64)
	s.yield = rpc.Register(s.node, "yield", func(_ context.Context, n int64) (int64, error) {
		if arrivals.Add(1)%2 == 1 {
			<-meeting
		} else {
			meeting <- rpc.None{}
		}
		return n + 1, nil
	})
	s.length = rpc.Register(s.node, "length", func(_ context.Context, b []byte) (int64, error) { return int64(len(b)), nil })
	for _, r := range rivals {
		call, err := r.connect(world)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		s.rivals = append(s.rivals, call)
	}
	return s, s.node.Start()
}

func (s *suite) rows() (rows []*row) {
	ctx, other := context.Background(), 1-s.world.Rank()
	add := func(name string, goroutines int, call caller) *row {
		rows = append(rows, &row{name: name, library: gompi, goroutines: goroutines, call: call})
		return rows[len(rows)-1]
	}
	call := func(n int64) (int64, error) { return s.next.Call(ctx, other, n) }
	for _, goroutines := range []int{1, 8, 64} {
		name := fmt.Sprint("callers=", goroutines)
		add(name, goroutines, call)
		for i, r := range rivals {
			add(name, goroutines, s.rivals[i]).library = r.name
		}
	}
	send := func(n int64) (int64, error) { return n + 1, s.next.Send(ctx, other, n) }
	add("one-way", 1, send)
	add("one-way mutual", 1, send).mutual = true
	add("mutual", 1, call).mutual = true
	add("own rank", 1, func(n int64) (int64, error) { return s.next.Call(ctx, client, n) })
	add("handler calls back", 1, func(n int64) (int64, error) { return s.relay.Call(ctx, other, n) })
	add("handler blocks", 1, func(n int64) (int64, error) {
		if err := s.yield.Send(ctx, other, n); err != nil {
			return 0, err
		}
		return s.yield.Call(ctx, other, n)
	})
	for _, size := range []int64{4 << 10, 64 << 10, 4 << 20} {
		buf := make([]byte, size)
		add(fmt.Sprint("bytes=", size), 1, func(n int64) (int64, error) {
			length, err := s.length.Call(ctx, other, buf)
			return n + 1 + length - size, err
		})
	}
	return rows
}

// measure is a collective that runs a case for about the given time, and returns this
// rank's rate. The clock stops when all calls have ended.
func (s *suite) measure(r *row, span time.Duration) (float64, error) {
	if err := s.world.Barrier(); err != nil {
		return 0, err
	}
	var (
		calls atomic.Int64
		group sync.WaitGroup
	)
	start, errs := time.Now(), make([]error, r.goroutines)
	for g := range errs {
		if s.world.Rank() == client || r.mutual {
			group.Go(func() {
				made, err := repeat(r.call, start, span)
				errs[g] = err
				calls.Add(made)
			})
		}
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return 0, err
	}
	// The barrier keeps the server's waves out of the measurement.
	err := errors.Join(s.world.Barrier(), s.node.Quiesce(context.Background()))
	return float64(calls.Load()) / time.Since(start).Seconds(), err
}

// repeat checks each result, and looks at the clock less often as it goes on.
func repeat(call caller, start time.Time, span time.Duration) (n int64, err error) {
	for time.Since(start) < span {
		for end := n + 1 + n/64; n < end; n++ {
			next, err := call(n)
			if err != nil {
				return n, err
			}
			if next != n+1 {
				return n, fmt.Errorf("call %d returned %d", n, next)
			}
		}
	}
	return n, nil
}
