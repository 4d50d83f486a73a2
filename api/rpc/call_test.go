package rpc_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestCallsFromAnyGoroutineToAnyRank(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		var sum atomic.Int64
		stamp := rpc.Register(n, "stamp", func(ctx context.Context, i int) ([3]int, error) {
			sum.Add(int64(i))
			return [3]int{i, rpc.Caller(ctx), world.Rank()}, nil
		})
		defer start(t, n)()
		const goroutines, each = 8, 30
		t.Parallel(goroutines, func(g int) {
			for i := range each {
				rank := (g + i) % world.Size()
				future := stamp.Go(background, rank, -i)
				require.NoError(t, stamp.Send(background, rank, 1))
				got, err := stamp.Call(background, rank, i)
				require.NoError(t, err)
				require.Equal(t, [3]int{i, world.Rank(), rank}, got)
				if i%4 == 0 {
					<-future.Done()
				}
				for range 2 {
					got, err = future.Wait()
					require.NoError(t, err)
					require.Equal(t, [3]int{-i, world.Rank(), rank}, got)
				}
			}
		})
		require.NoError(t, n.Quiesce(background))
		assert.EqualValues(t, goroutines*each, sum.Load())
		assert.Equal(t, -1, rpc.Caller(background))
	})
}

type tile struct {
	Name  string
	ID    int
	Cells [2][]byte
}

func TestArgumentsOfAnySize(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		check := func(v tile) {
			mpitest.RequirePayload(t, v.Cells[0], v.ID, 1)
			mpitest.RequirePayload(t, v.Cells[1], v.ID, 2)
		}
		mirror := rpc.Register(n, "mirror", func(_ context.Context, v tile) (tile, error) { check(v); return v, nil })
		index := rpc.Register(n, "index", echo[map[string][]int])
		defer start(t, n)()
		for rank := range world.Size() {
			for _, size := range []int{0, 1, 100, 9000, 16<<10 - 1, 16 << 10, 300_001} {
				v := tile{"t", size, [2][]byte{mpitest.Payload(size, 1), mpitest.Payload(size, 2)}}
				future := mirror.Go(background, rank, v)
				got, err := mirror.Call(background, rank, v)
				require.NoError(t, err)
				check(got)
				got, err = future.Wait()
				require.NoError(t, err)
				check(got)
				require.NoError(t, mirror.Send(background, rank, v))
				clear(v.Cells[0]) // It is free.
			}
			m := map[string][]int{"few": {1, 2}, "many": make([]int, 20_000)}
			got, err := index.Call(background, rank, m)
			require.NoError(t, err)
			require.Equal(t, m, got)
		}
	})
}

type jsonCodec struct{}

func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func TestTheCommunicatorsCodecIsUsed(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		require.NoError(t, value.SetCodec(world, jsonCodec{}))
		n := rpc.New(world)
		anything := rpc.Register(n, "anything", echo[any])
		defer start(t, n)()
		got, err := anything.Call(background, 0, []string{"a"})
		require.NoError(t, err)
		assert.Equal(t, []any{"a"}, got)
	})
}

func TestFailuresComeBack(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		fail := rpc.Register(n, "fail", action(func(_ context.Context, how string) error {
			switch how {
			case "panic":
				panic("boom")
			case "exit":
				runtime.Goexit()
			case "typed nil":
				return (*rpc.Error)(nil)
			case "not":
				return nil
			}
			return errors.New(how)
		}))
		opaque := rpc.Register(n, "opaque", func(context.Context, int) (any, error) { return 1, nil })
		defer start(t, n)()
		rank := next(world)
		check := func(name, text string, cause error) func(any, error) {
			return func(_ any, err error) {
				var remote *rpc.Error
				require.ErrorAs(t, err, &remote)
				assert.Equal(t, []any{rank, name, cause}, []any{remote.Rank, remote.Func, errors.Unwrap(remote)})
				assert.Contains(t, remote.Text, text)
			}
		}
		check("fail", "no luck", nil)(fail.Call(background, rank, "no luck"))
		check("fail", "nil", nil)(fail.Call(background, rank, "typed nil"))
		check("fail", "panic: boom", rpc.ErrPanic)(fail.Call(background, rank, "panic"))
		check("fail", "call_test.go", rpc.ErrPanic)(fail.Go(background, rank, "panic").Wait())
		check("fail", "Goexit", rpc.ErrPanic)(fail.Call(background, rank, "exit"))
		check("opaque", "interface", value.ErrCodec)(opaque.Call(background, rank, 1))
		check("none", "no such", rpc.ErrUnknown)(rpc.Lookup[[]byte, int](n, "none").Call(background, rank, make([]byte, 1<<16)))
		check("fail", "takes string", rpc.ErrSignature)(rpc.Lookup[int, rpc.None](n, "fail").Call(background, rank, 1))
		check("fail", "takes string", rpc.ErrSignature)(rpc.Lookup[string, int](n, "fail").Call(background, rank, "not"))
		assert.ErrorIs(t, rpc.Lookup[any, int](n, "fail").Send(background, rank, 1), value.ErrCodec)
		assert.ErrorIs(t, fail.Send(background, 2, "not"), mpi.ErrArgument)
		assert.ErrorIs(t, fail.Send(background, -1, "not"), mpi.ErrArgument)
		require.NoError(t, n.Quiesce(background))

		if world.Rank() == 0 {
			require.NoError(t, fail.Send(background, rank, "panic"))
			check("fail", "boom", rpc.ErrPanic)(nil, n.Quiesce(background))
		} else {
			require.ErrorIs(t, n.Quiesce(background), rpc.ErrElsewhere)
		}
		_, err := fail.Call(background, rank, "not")
		require.NoError(t, err)
	})
}

func TestContextsEndCalls(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		gate := make(chan struct{})
		var ran atomic.Int64
		slow := rpc.Register(n, "slow", func(_ context.Context, b []byte) (int, error) { <-gate; ran.Add(1); return len(b), nil })
		quick := rpc.Register(n, "quick", echo[int])
		defer start(t, n)()
		reason := errors.New("bored")
		for _, size := range []int{1, 100_000} {
			ctx, cancel := context.WithCancelCause(background)
			future := slow.Go(ctx, next(world), make([]byte, size))
			go cancel(reason)
			_, err := future.Wait()
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorIs(t, err, reason)
			_, err = slow.Call(ctx, next(world), nil)
			require.ErrorIs(t, err, reason)
		}
		require.NoError(t, world.Barrier())
		close(gate)
		for i := range 50 { // No late reply is taken for another's.
			got, err := quick.Call(background, next(world), i)
			require.NoError(t, err)
			require.Equal(t, i, got)
		}
		require.NoError(t, n.Quiesce(background))
		assert.EqualValues(t, 2, ran.Load())
	})
}

func TestGoroutineRanks(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		require.NoError(t, world.RunThreads(2, func(c *mpi.Comm) error {
			n := rpc.New(c)
			who := rpc.Register(n, "who", func(ctx context.Context, _ rpc.None) ([2]int, error) {
				return [2]int{rpc.Caller(ctx), c.Rank()}, nil
			})
			defer start(t, n)()
			for rank := range c.Size() {
				got, err := who.Call(background, rank, rpc.None{})
				require.NoError(t, err)
				require.Equal(t, [2]int{c.Rank(), rank}, got)
			}
			return nil
		}))
	})
}

// A call allocates its argument once, at the target, and its result at the caller.
func TestLargeSlicesAreNotCopied(t *testing.T) {
	direct := func(b mpitest.Backend) bool { return mpitest.Plain(b) && mpitest.InProcess(b) }
	mpitest.Job{Ranks: 2, Only: direct}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		mirror := rpc.Register(n, "mirror", echo[tile])
		defer start(t, n)()
		if world.Rank() != 0 {
			return
		}
		const size = 4 << 20
		v := tile{Cells: [2][]byte{1: mpitest.Payload(size, 1)}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := mirror.Call(background, 1, v)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		mpitest.RequirePayload(t, got.Cells[1], size, 1)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(3*size))
	})
}
