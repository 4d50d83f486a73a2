package rpc_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/internal/mpitest"
)

// window is how many calls with no argument fit one in these tests.
const window = 32

func narrow(c *mpi.Comm) *rpc.Node {
	n := rpc.New(c)
	n.SetWindow(window)
	return n
}

func TestHandlersMayWaitForLaterCalls(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		const callers = 4 * window
		n := narrow(world)
		var all sync.WaitGroup
		meet := rpc.Register(n, "meet", action(func(_ context.Context, blocks bool) error {
			if blocks {
				all.Done()
				all.Wait()
			}
			return nil
		}))
		all.Add(callers)
		defer start(t, n)()
		t.Parallel(callers, func(int) {
			for _, blocks := range []bool{false, true} {
				_, err := meet.Call(background, next(world), blocks)
				require.NoError(t, err)
			}
		})
	})
}

func TestHandlersMayCallBack(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		n := narrow(world)
		var count *rpc.Func[int, int]
		count = rpc.Register(n, "count", func(ctx context.Context, left int) (int, error) {
			if left == 0 {
				return 0, nil
			}
			rank := left / 2 % 2
			if left%3 == 0 {
				below, err := count.Call(ctx, rank, left-1)
				return below + 1, err
			}
			below, err := count.Go(ctx, rank, left-1).Wait()
			return below + 1, err
		})
		defer start(t, n)()
		got, err := count.Call(background, next(world), 10*window)
		require.NoError(t, err)
		assert.Equal(t, 10*window, got)
	})
}

// A caller may hold a lock that a handler of its own rank waits for.
func TestHandlersNeverRunOnACaller(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		var mu sync.Mutex
		count := 0
		add := rpc.Register(n, "add", action(func(context.Context, rpc.None) error {
			mu.Lock()
			defer mu.Unlock()
			count++
			return nil
		}))
		free := rpc.Register(n, "free", echo[int])
		defer start(t, n)()
		for i := range 100 {
			mu.Lock()
			require.NoError(t, add.Send(background, i%2, rpc.None{}))
			_, err := free.Call(background, next(world), i)
			require.NoError(t, err)
			mu.Unlock()
		}
		require.NoError(t, n.Quiesce(background))
		assert.Equal(t, 100, count)
	})
}

// Rank 0 floods rank 1, which passes each call on to rank 2, which is stuck.
func TestAFloodIsSlowedAtItsSource(t *testing.T) {
	type relay = rpc.Func[rpc.None, rpc.None]
	for name, flood := range map[string]func(context.Context, *relay) error{
		"Send": func(ctx context.Context, f *relay) error { return f.Send(ctx, 1, rpc.None{}) },
		"Go": func(ctx context.Context, f *relay) error {
			f.Go(ctx, 1, rpc.None{})
			return ctx.Err()
		},
		"Call that gives up": func(ctx context.Context, f *relay) error {
			ctx, cancel := context.WithTimeout(ctx, 50*time.Microsecond)
			defer cancel()
			_, err := f.Call(ctx, 1, rpc.None{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Job{Ranks: 3, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
				n, gate := rpc.New(world), make(chan struct{})
				n.SetWindow(8)
				var entered atomic.Int64
				var pass *relay
				pass = rpc.Register(n, "pass", action(func(ctx context.Context, _ rpc.None) error {
					if entered.Add(1); world.Rank() == 1 {
						return pass.Send(ctx, 2, rpc.None{})
					}
					<-gate
					return nil
				}))
				defer start(t, n)()
				if world.Rank() == 0 {
					ctx, cancel := context.WithTimeout(background, 80*time.Millisecond)
					defer cancel()
					for ctx.Err() == nil {
						if err := flood(ctx, pass); err != nil {
							require.ErrorIs(t, err, context.DeadlineExceeded)
						}
					}
				}
				require.NoError(t, world.Barrier())
				close(gate)
				require.NoError(t, n.Quiesce(background))
				assert.LessOrEqual(t, entered.Load(), int64(8+2*8+1))
			})
		})
	}
}

// Every handler makes more calls, so all windows fill with handlers that wait.
func TestFloodsByHandlersDoNotDeadlock(t *testing.T) {
	for name, pass := range map[string]func(context.Context) context.Context{
		"own context":   func(ctx context.Context) context.Context { return ctx },
		"other context": func(context.Context) context.Context { return background },
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Job{Ranks: 3, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
				const roots, levels = 2 * window, 5
				n := narrow(world)
				var leaves atomic.Int64
				var fork *rpc.Func[int, rpc.None]
				fork = rpc.Register(n, "fork", action(func(ctx context.Context, level int) error {
					if ctx = pass(ctx); level == levels {
						leaves.Add(1)
						return nil
					}
					if level == 2 {
						a, b := fork.Go(ctx, next(world), level+1), fork.Go(ctx, world.Rank(), level+1)
						_, errA := a.Wait()
						_, errB := b.Wait()
						return errors.Join(errA, errB)
					}
					return errors.Join(fork.Send(ctx, next(world), level+1), fork.Send(ctx, 0, level+1))
				}))
				defer start(t, n)()
				for range roots {
					require.NoError(t, fork.Send(background, next(world), 0))
				}
				require.NoError(t, n.Quiesce(background))
				assert.EqualValues(t, world.Size()*roots<<levels, total(t, world, leaves.Load()))
			})
		})
	}
}

func TestRepliesNeedNoCredit(t *testing.T) {
	job := mpitest.Job{Ranks: 2, Only: few, Options: []mpi.Option{mpi.WithUnexpectedBudget(0)}}
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		same := rpc.Register(n, "same", echo[int])
		defer start(t, n)()
		futures := make([]*rpc.Future[int], 500)
		for i := range futures {
			futures[i] = same.Go(background, next(world), i)
		}
		require.NoError(t, n.Quiesce(background))
		for i, future := range futures {
			got, err := future.Wait()
			require.NoError(t, err)
			require.Equal(t, i, got)
		}
	})
}

func TestSmallCallsPassALargeOne(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n, gate := narrow(world), make(chan rpc.None)
		large := rpc.Register(n, "large", action(func(context.Context, []byte) error { <-gate; return nil }))
		small := rpc.Register(n, "small", action(func(context.Context, rpc.None) error { close(gate); return nil }))
		defer start(t, n)()
		require.NoError(t, large.Send(background, next(world), make([]byte, 1<<17)))
		require.NoError(t, small.Send(background, next(world), rpc.None{}))
	})
}

// Calls of every manner and size fail, block, call on and are given up, in full windows.
func TestRandomCallsLeaveNothingBehind(t *testing.T) {
	type work struct {
		Depth int
		Seed  uint64
		Load  []byte
	}
	mpitest.Job{Ranks: 3, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		n.SetWindow(6)
		var f *rpc.Func[work, uint64]
		call := func(ctx context.Context, depth int, random *rand.Rand) {
			w, rank := work{Depth: depth, Seed: random.Uint64()}, random.IntN(world.Size())
			if random.IntN(8) == 0 {
				w.Load = make([]byte, random.IntN(40_000))
			}
			if random.IntN(3) == 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(100))*time.Microsecond)
				defer cancel()
			}
			got, err := w.Seed, error(nil)
			switch random.IntN(4) {
			case 0:
				got, err = f.Call(ctx, rank, w)
			case 1:
				got, err = f.Go(ctx, rank, w).Wait()
			case 2:
				f.Go(ctx, rank, w)
			default:
				err = f.Send(ctx, rank, w)
			}
			if err == nil {
				assert.Equal(t, w.Seed, got)
			} else if !errors.Is(err, context.DeadlineExceeded) {
				assert.ErrorIs(t, err, rpc.ErrPanic)
			}
		}
		f = rpc.Register(n, "f", func(ctx context.Context, w work) (uint64, error) {
			random := rand.New(rand.NewPCG(mpitest.Seed(), w.Seed))
			for range random.IntN(w.Depth + 1) {
				call(ctx, w.Depth-1, random)
			}
			switch random.IntN(32) {
			case 0:
				runtime.Goexit()
			case 1:
				time.Sleep(time.Microsecond)
			}
			return w.Seed, nil
		})
		defer start(t, n)()
		t.Parallel(4, func(g int) {
			random := rand.New(rand.NewPCG(mpitest.Seed(), uint64(4*world.Rank()+g)))
			for range 30 {
				call(background, 3, random)
			}
		})
		if err := n.Quiesce(background); err != nil && !errors.Is(err, rpc.ErrElsewhere) {
			require.ErrorIs(t, err, rpc.ErrPanic)
		}
		calls, debt := n.Holdings()
		assert.Zero(t, calls)
		assert.Zero(t, total(t, world, debt))
	})
}
