package mpi_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func continuations(t *mpitest.T, c *mpi.Comm, o mpi.ContinuationOptions) *mpi.Continuations {
	g, err := c.NewContinuations(o)
	require.NoError(t, err)
	return g
}

// eachGroup runs body with a group of each kind.
func eachGroup(t *testing.T, ranks int, body func(*mpitest.T, *mpi.Comm, *mpi.Continuations)) {
	mpitest.Job{Ranks: ranks, Slowness: scale(1, 4)}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, pollOnly := range []bool{false, true} {
			body(t, world, continuations(t, world, mpi.ContinuationOptions{PollOnly: pollOnly}))
			barrier(t, world)
		}
	})
}

func counting(n *atomic.Int32) mpi.Callback {
	return func(_ []mpi.Status, err error) error {
		n.Add(1)
		return err
	}
}

func TestCallbackRunsOnceWithAllStatuses(t *testing.T) {
	eachGroup(t, 2, func(t *mpitest.T, world *mpi.Comm, g *mpi.Continuations) {
		peer := 1 - world.Rank()
		var calls atomic.Int32
		reqs, want := []mpi.Request{{}}, []mpi.Status{{}}
		for tag, n := range protocols {
			reqs = append(reqs, mpi.Irecv(world, make([]byte, n), peer, tag))
			want = append(want, mpi.Status{Source: peer, Tag: tag, Count: n})
			g.Attach(counting(&calls), isend(world, n, peer, tag))
		}
		g.Attach(func(got []mpi.Status, err error) error {
			assert.Equal(t, want, got)
			return counting(&calls)(got, err)
		}, reqs...)
		g.Attach(counting(&calls))
		require.NoError(t, g.Wait())
		require.EqualValues(t, len(protocols)+2, calls.Load())
		require.ErrorIs(t, errOf(reqs[1].Wait()), mpi.ErrConsumed)
	})
}

func TestCallbackHearsOfFailures(t *testing.T) {
	own := errors.New("the callback's own")
	eachGroup(t, 1, func(t *mpitest.T, world *mpi.Comm, g *mpi.Continuations) {
		never := mpi.Irecv(world, make([]byte, 1), 0, 9)
		g.Attach(func(_ []mpi.Status, err error) error {
			var short *mpi.TruncateError
			assert.ErrorAs(t, err, &short)
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, mpi.ErrArgument)
			return own
		}, never, mpi.Irecv(world, make([]byte, 1), 0, 1), isend(nil, 1, 0, 0))
		g.Attach(nil, never)
		send(t, world, inline, 0, 1)
		done, _ := g.Test()
		require.False(t, done, "a buffer is still in use")
		never.Cancel()
		err := g.Wait()
		require.ErrorIs(t, err, own)
		require.ErrorIs(t, err, mpi.ErrConsumed)
		require.NotErrorIs(t, err, context.Canceled)
		require.NoError(t, g.Wait(), "errors are reported once")
	})
}

func TestPollOnlyRunsAFewInTest(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := continuations(t, world, mpi.ContinuationOptions{PollOnly: true, MaxPoll: 3})
		calls, depth := 0, 0
		for range 7 {
			g.Attach(func([]mpi.Status, error) error {
				calls++
				depth++
				_, err := g.Test()
				assert.Equal(t, 1, depth, "callbacks have nested")
				depth--
				return err
			}, mpi.Irecv(world, []byte{0}, 0, 0), isend(world, 1, 0, 0))
		}
		requireWorks(t, world.Self())
		for _, want := range []int{0, 3, 6} {
			require.Equal(t, want, calls)
			done, err := g.Test()
			require.NoError(t, err)
			require.Equal(t, want == 6, done)
		}
		require.Equal(t, 7, calls)
	})
}

func TestCallbacksRestartPersistentOperations(t *testing.T) {
	rounds := scale(200, 1_000_000)
	eachGroup(t, 2, func(t *mpitest.T, world *mpi.Comm, g *mpi.Continuations) {
		peer, in, out := 1-world.Rank(), []int{0}, []int{0}
		recv, send := mpi.RecvInit(world, in, peer, 0), mpi.SendInit(world, out, peer, 0)
		var next mpi.Callback
		next = func(_ []mpi.Status, err error) error {
			assert.Equal(t, out[0], in[0])
			assert.Less(t, runtime.Callers(0, make([]uintptr, 64)), 40, "the stack grows")
			if out[0]++; out[0] < rounds && err == nil {
				g.Attach(next, recv.Start(), send.Start())
			}
			return err
		}
		first := recv.Start()
		require.ErrorIs(t, errOf(recv.Start().Wait()), mpi.ErrArgument)
		barrier(t, world)
		g.Attach(next, first, send.Start())
		require.NoError(t, g.Wait())
		require.Equal(t, rounds, out[0])
	})
}

func TestBlockedCallbackStallsNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g, peer := continuations(t, world, mpi.ContinuationOptions{}), 1-world.Rank()
		blocked, released := make(chan struct{}), make(chan struct{})
		g.Attach(func([]mpi.Status, error) error {
			close(blocked)
			<-released
			return world.Barrier()
		})
		<-blocked
		g.Attach(func(_ []mpi.Status, err error) error {
			close(released)
			return err
		}, mpi.Irecv(world, make([]byte, rendezvous), peer, 0), isend(world, rendezvous, peer, 0))
		<-released // With no call of the library.
		require.NoError(t, g.Wait())
	})
}

func TestGroupCanBeContinued(t *testing.T) {
	eachGroup(t, 1, func(t *mpitest.T, world *mpi.Comm, outer *mpi.Continuations) {
		inner, own := continuations(t, world, mpi.ContinuationOptions{}), errors.New("inner")
		inner.Attach(func([]mpi.Status, error) error { return own }, mpi.Irecv(world, []byte{0}, 0, 0))
		abandoned := inner.Request()
		abandoned.Cancel()
		require.ErrorIs(t, errOf(abandoned.Wait()), context.Canceled)
		outer.Attach(nil, inner.Request())
		send(t, world, 1, 0, 0)
		require.ErrorIs(t, outer.Wait(), own)
	})
}

func TestGroupWaitObeysItsContext(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, pollOnly := range []bool{false, true} {
			ctx, cancel := context.WithCancel(context.Background())
			g := continuations(t, world.WithContext(ctx), mpi.ContinuationOptions{PollOnly: pollOnly})
			var calls atomic.Int32
			g.Attach(counting(&calls), mpi.Irecv(world, []byte{0}, 0, 0))
			go cancel()
			require.ErrorIs(t, g.Wait(), context.Canceled)
			send(t, world, 1, 0, 0)
			for done := false; !done; runtime.Gosched() {
				done, _ = g.Test()
			}
			require.EqualValues(t, 1, calls.Load())
		}
	})
}

func TestPanicInCallbackFailsTheJob(t *testing.T) {
	for _, pollOnly := range []bool{false, true} {
		mpitest.Guard(t, func() {
			var calls atomic.Int32
			err := mpi.Run(2, func(world *mpi.Comm) error {
				g, err := world.NewContinuations(mpi.ContinuationOptions{PollOnly: pollOnly})
				if err != nil {
					return err
				}
				g.Attach(counting(&calls), mpi.Irecv(world, []byte{0}, 0, 0))
				if world.Rank() == 1 {
					g.Attach(func([]mpi.Status, error) error { panic("boom") })
					g.Attach(counting(&calls))
				}
				return g.Wait()
			})
			requireBlames(t, err, mpi.ErrFailed, 1)
			require.ErrorContains(t, err, "panic: boom")
			require.ErrorContains(t, err, "continuation_test.go")
			require.EqualValues(t, 3, calls.Load())
		})
	}
}

func TestPollOnlyContinuationAllocatesNothing(t *testing.T) {
	require.NoError(t, mpi.Run(1, func(world *mpi.Comm) error {
		g, err := world.NewContinuations(mpi.ContinuationOptions{PollOnly: true})
		require.NoError(t, err)
		in, out := []int{0}, []int{0}
		require.Zero(t, testing.AllocsPerRun(100, func() {
			g.Attach(func(_ []mpi.Status, err error) error { return err }, mpi.Irecv(world, in, 0, 0))
			err = errors.Join(err, mpi.Send(world, out, 0, 0), g.Wait())
		}))
		return err
	}))
}
