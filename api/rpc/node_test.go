package rpc_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/internal/mpitest"
)

// Each round scatters a budget of calls over a random tree, most of it chains, in
// which all ranks are often idle while one call is on its way.
func TestQuiescenceIsNeverEarly(t *testing.T) {
	type work struct {
		Calls int
		Seed  uint64
		Load  []byte
	}
	mpitest.Run(t, 4, func(t *mpitest.T, world *mpi.Comm) {
		const rounds, calls = 12, 25
		n := rpc.New(world)
		var ended atomic.Int64
		var spread *rpc.Func[work, rpc.None]
		spread = rpc.Register(n, "spread", action(func(ctx context.Context, w work) (err error) {
			defer ended.Add(1)
			random := rand.New(rand.NewPCG(mpitest.Seed(), w.Seed))
			for left := w.Calls - 1; left > 0 && err == nil; {
				child, rank := work{Calls: left, Seed: random.Uint64()}, random.IntN(world.Size())
				switch random.IntN(16) {
				case 0:
					time.Sleep(time.Microsecond)
				case 1:
					child.Load = make([]byte, 20_000)
				case 2, 3:
					child.Calls = 1 + random.IntN(left)
				}
				switch left -= child.Calls; random.IntN(8) {
				case 0:
					_, err = spread.Call(ctx, rank, child)
				case 1:
					spread.Go(ctx, rank, child)
				default:
					err = spread.Send(ctx, rank, child)
				}
			}
			return err
		}))
		defer start(t, n)()
		for round := range rounds {
			if world.Rank() == round%world.Size() {
				require.NoError(t, spread.Send(background, next(world), work{Calls: calls, Seed: uint64(round)}))
			}
			require.NoError(t, n.Quiesce(background))
			require.EqualValues(t, calls, total(t, world, ended.Swap(0)), "round %d", round)
		}
	})
}

func TestLifeOfANode(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		require.ErrorIs(t, rpc.New(nil).Start(), mpi.ErrArgument)
		n := rpc.New(world)
		var handlerContext atomic.Value
		wait := rpc.Register(n, "wait", action(func(ctx context.Context, _ rpc.None) error {
			handlerContext.Store(ctx)
			return n.Quiesce(ctx)
		}))
		require.ErrorContains(t, wait.Send(background, 0, rpc.None{}), "not been started")
		require.ErrorContains(t, n.Quiesce(background), "not been started")
		require.NoError(t, n.Close())
		require.NoError(t, n.Start())
		require.ErrorIs(t, n.Start(), mpi.ErrArgument)
		_, err := wait.Call(background, world.Rank(), rpc.None{})
		require.ErrorContains(t, err, "could wait for itself")

		late := rpc.Register(n, "late", echo[int])
		require.NoError(t, n.Quiesce(background))
		_, err = late.Call(background, next(world), 1)
		require.NoError(t, err)
		rpc.Register[int, int](n, "nil", nil)
		require.ErrorContains(t, n.Quiesce(background), `register "nil"`)

		require.NoError(t, n.Close())
		require.NoError(t, n.Close())
		require.ErrorIs(t, wait.Send(background, 0, rpc.None{}), mpi.ErrClosed)
		require.ErrorIs(t, context.Cause(handlerContext.Load().(context.Context)), mpi.ErrClosed)
	})
}

func TestABadRegistrationFailsStartEverywhere(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		n := rpc.New(world)
		rpc.Register(n, "twice", echo[int])
		if world.Rank() == 0 {
			rpc.Register(n, "twice", echo[string])
			require.ErrorContains(t, n.Start(), `"twice" is registered already`)
		} else {
			require.ErrorIs(t, n.Start(), rpc.ErrElsewhere)
		}
		require.NoError(t, n.Close())
	})
}

// However a rank stops serving, those that wait for it get an error.
func TestNobodyWaitsForARankThatHasGone(t *testing.T) {
	expired, cancel := context.WithCancel(background)
	cancel()
	for name, c := range map[string]struct {
		leave func(*rpc.Node) error
		want  error
	}{
		"returns":  {func(*rpc.Node) error { return nil }, mpi.ErrClosed},
		"fails":    {func(*rpc.Node) error { return errors.New("broken") }, mpi.ErrFailed},
		"gives up": {func(n *rpc.Node) error { assert.ErrorIs(t, n.Quiesce(expired), context.Canceled); return nil }, mpi.ErrRevoked},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
				entered := make(chan rpc.None, 2)
				mpitest.Guard(t, func() {
					_ = mpi.Run(2, func(world *mpi.Comm) error { // Rank 0 checks the errors.
						n := rpc.New(world)
						hang := rpc.Register(n, "hang", action(func(ctx context.Context, _ []byte) error {
							entered <- rpc.None{}
							<-ctx.Done()
							return nil
						}))
						if err := n.Start(); !assert.NoError(t, err) {
							return err
						}
						if world.Rank() == 1 {
							<-entered
							<-entered
							return c.leave(n)
						}
						half := hang.Go(background, 1, make([]byte, 2<<20))
						full := hang.Go(background, 1, make([]byte, 2<<20))
						sendErr := hang.Send(background, 1, nil)
						_, halfErr := half.Wait()
						_, fullErr := full.Wait()
						_, lateErr := hang.Call(background, 1, nil)
						for _, err := range []error{sendErr, halfErr, fullErr, lateErr, n.Close()} {
							assert.True(t, errors.Is(err, c.want) || errors.Is(err, mpi.ErrClosed), "%v", err)
						}
						return nil
					}, options()...)
				})
			})
		})
	}
}

// Only rank 0 gives up, and every rank has a handler that waits for its context.
func TestGivingUpEndsTheHandlersContexts(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		mpitest.Job{Ranks: ranks, Only: few}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
			n := rpc.New(world)
			entered, cause := make(chan rpc.None), make(chan error, 1)
			hang := rpc.Register(n, "hang", action(func(ctx context.Context, _ rpc.None) error {
				close(entered)
				<-ctx.Done()
				cause <- context.Cause(ctx)
				return nil
			}))
			require.NoError(t, n.Start())
			require.NoError(t, hang.Send(background, next(world), rpc.None{}))
			<-entered
			require.NoError(t, world.Barrier())
			if world.Rank() == 0 {
				ctx, cancel := context.WithTimeout(background, time.Millisecond)
				defer cancel()
				require.ErrorIs(t, n.Quiesce(ctx), context.DeadlineExceeded)
			}
			require.ErrorIs(t, n.Close(), mpi.ErrRevoked)
			require.ErrorIs(t, <-cause, mpi.ErrRevoked)
		})
	}
}
