package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// within returns a view of c whose calls expire after d.
func within(c *mpi.Comm, d time.Duration) (*mpi.Comm, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	return c.WithContext(ctx), cancel
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// blockingCalls never return by themselves if the peer does nothing.
func blockingCalls(peer int) map[string]func(*mpi.Comm) error {
	return map[string]func(*mpi.Comm) error{
		"Send":      func(c *mpi.Comm) error { return mpi.Send(c, make([]byte, rendezvous), peer, 1) },
		"Ssend":     func(c *mpi.Comm) error { return mpi.Ssend[byte](c, nil, peer, 1) },
		"Isend":     func(c *mpi.Comm) error { return errOf(isend(c, rendezvous, peer, 1).Wait()) },
		"Recv":      func(c *mpi.Comm) error { return errOf(mpi.Recv[byte](c, nil, peer, 2)) },
		"RecvAlloc": func(c *mpi.Comm) error { return errOf2(mpi.RecvAlloc[byte](c, peer, 2)) },
		"Probe":     func(c *mpi.Comm) error { return errOf(mpi.Probe[byte](c, peer, 2)) },
		"Mprobe":    func(c *mpi.Comm) error { return errOf2(mpi.Mprobe[byte](c, peer, 2)) },
		"WaitAny":   func(c *mpi.Comm) error { return errOf2(mpi.WaitAny(mpi.Irecv[byte](c, nil, peer, 2))) },
		"Done":      func(c *mpi.Comm) error { return errOf(completers[2](mpi.Irecv[byte](c, nil, peer, 2))) },
		"Sendrecv": func(c *mpi.Comm) error {
			return errOf(mpi.Sendrecv(c, nil, peer, 2, make([]byte, rendezvous), peer, 1))
		},
	}
}

func TestDeadlineEndsEveryCall(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for name, call := range blockingCalls(0) { // For rank 0, that is itself.
			view, cancel := within(c, time.Millisecond)
			require.ErrorIs(t, call(view), context.DeadlineExceeded, name)
			require.ErrorIs(t, call(view), context.DeadlineExceeded, name)
			cancel()
		}
		barrier(t, c)
		requireNoMessage(t, c)
		barrier(t, c)
		requireWorks(t, c)
	})
}

func TestEndedContextMovesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		reason := errors.New("the reason")
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(reason)
		view, peer := c.WithContext(ctx), 1-c.Rank()
		err := mpi.Send(view, []byte{1}, peer, 1)
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, reason)
		require.ErrorIs(t, context.Cause(view.Context()), reason)
		require.NoError(t, c.Context().Err())

		r := isend(c, inline, peer, 2)
		require.Equal(t, 2, probe(t, c, peer, mpi.AnyTag).Tag)
		require.ErrorIs(t, errOf(mpi.Recv(view, make([]byte, inline), peer, 2)), context.Canceled)
		recv(t, c, inline, peer, 2)
		wait(t, r)
	})
}

func TestNewCommunicatorsInheritNoContext(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		ctx, cancel := context.WithCancel(context.Background())
		view := c.WithContext(ctx)
		part, err := view.Split(0, 0)
		require.NoError(t, err)
		children := []*mpi.Comm{part, dup(t, view), view.Self(), view.WithContext(context.Background())}
		cancel()
		for _, child := range children {
			require.NoError(t, child.Context().Err())
			requireWorks(t, child)
		}
	})
}

// Both ranks send first, which only buffering would let them get away with.
func TestDeadlineExplainsADeadlock(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		view, cancel := within(c, 2*time.Millisecond)
		defer cancel()
		err := mpi.Send(view, []byte{1}, 1-c.Rank(), 42)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Regexp(t, `send 1 bytes? to rank `+[]string{"1", "0"}[c.Rank()]+`, tag 42`, err.Error())
		barrier(t, c)
	}, mpi.WithEagerLimit(0))
}

func TestCancelKeepsTheOthersInOrder(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			reqs := make([]mpi.Request, 5)
			for tag := range reqs {
				reqs[tag] = isend(c, rendezvous, 1, tag)
			}
			for _, tag := range []int{0, 3} {
				reqs[tag].Cancel()
				reqs[tag].Cancel()
				require.ErrorIs(t, errOf(reqs[tag].Wait()), context.Canceled)
			}
			barrier(t, c)
			require.NoError(t, mpi.WaitAll(reqs[1], reqs[2], reqs[4]))
			return
		}
		barrier(t, c)
		probe(t, c, 0, 4)
		buf := make([]byte, rendezvous)
		for _, tag := range []int{1, 2, 4} {
			r := mpi.Irecv(c, buf, 0, mpi.AnyTag)
			r.Cancel() // Too late: it has matched.
			require.Equal(t, tag, wait(t, r).Tag)
			mpitest.RequirePayload(t, buf, rendezvous, tag)
		}
	})
}

func TestClaimedSendOutlastsItsContext(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if c.Rank() == 0 {
			r := isend(c.WithContext(ctx), rendezvous, 1, 1)
			barrier(t, c)
			cancel()
			r.Cancel()
			barrier(t, c)
			wait(t, r)
			return
		}
		m, _, err := mpi.Mprobe[byte](c.WithContext(ctx), 0, 1)
		require.NoError(t, err)
		barrier(t, c)
		cancel()
		barrier(t, c)
		buf := make([]byte, rendezvous)
		require.NoError(t, errOf(m.Recv(buf)))
		mpitest.RequirePayload(t, buf, rendezvous, 1)
	})
}

// dawdle lets up to about 100 µs pass.
func dawdle(random *rand.Rand) {
	for start, d := time.Now(), randomDelay(random); time.Since(start) < d; {
		runtime.Gosched()
	}
}

func randomDelay(random *rand.Rand) time.Duration { return time.Duration(1 << random.IntN(18)) }

// sabotage runs an operation and tries, in one of three ways, to cancel it.
func sabotage(c *mpi.Comm, random *rand.Rand, post func(*mpi.Comm) mpi.Request,
	call func(*mpi.Comm) (mpi.Status, error),
) (mpi.Status, error) {
	way := random.IntN(3)
	if way == 0 {
		r := post(c)
		dawdle(random)
		r.Cancel()
		return r.Wait()
	}
	view, cancel := within(c, randomDelay(random))
	defer cancel()
	if way == 1 {
		return post(view).Wait()
	}
	return call(view)
}

// sendDespiteSabotage repeats a send until it does not report cancellation. If one
// that did was delivered all the same, the receiver sees it twice, or zeroed.
func sendDespiteSabotage(t *mpitest.T, c *mpi.Comm, random *rand.Rand, buf []byte, id, dest, tag int) {
	defer clear(buf)
	for range 3 {
		mpitest.Fill(buf, id)
		_, err := sabotage(c, random,
			func(c *mpi.Comm) mpi.Request { return mpi.Isend(c, buf, dest, tag) },
			func(c *mpi.Comm) (mpi.Status, error) { return mpi.Status{}, mpi.Send(c, buf, dest, tag) })
		if !cancelled(err) {
			require.NoError(t, err)
			return
		}
		clear(buf)
		dawdle(random)
	}
	require.NoError(t, mpi.Send(c, mpitest.Fill(buf, id), dest, tag))
}

// recvDespiteSabotage repeats a receive until it does not report cancellation.
// Those that did used memory of their own, which must stay untouched.
func recvDespiteSabotage(t *mpitest.T, c *mpi.Comm, random *rand.Rand, n, source, tag int) ([]byte, mpi.Status) {
	var abandoned [][]byte
	for {
		var s mpi.Status
		var err error
		buf := make([]byte, n)
		call := func(c *mpi.Comm) (mpi.Status, error) { return mpi.Recv(c, buf, source, tag) }
		if len(abandoned) < 2 {
			s, err = sabotage(c, random, func(c *mpi.Comm) mpi.Request { return mpi.Irecv(c, buf, source, tag) }, call)
		} else {
			s, err = call(c)
		}
		if cancelled(err) {
			abandoned = append(abandoned, buf)
			continue
		}
		require.NoError(t, err)
		for _, old := range abandoned {
			requireZero(t, old)
		}
		return buf[:s.Count], s
	}
}

func TestCancellationRacesWithDelivery(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		random := rand.New(rand.NewPCG(mpitest.Seed(), uint64(c.Rank())))
		out := make([]byte, mixedSize(0))
		for i := range scale(200, 5000) {
			if dawdle(random); c.Rank() == i/7%2 {
				sendDespiteSabotage(t, c, random, out[:mixedSize(i)], i, 1-c.Rank(), 0)
				continue
			}
			got, _ := recvDespiteSabotage(t, c, random, mixedSize(i), []int{1 - c.Rank(), mpi.AnySource}[i%2], 0)
			mpitest.RequirePayload(t, got, mixedSize(i), i)
		}
		barrier(t, c)
		requireNoMessage(t, c)
	})
}

// A burst fills the back end's queue, so these sends are cancelled in the backlog.
func TestCancelInABurst(t *testing.T) {
	const n = 1000
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		delivered := make([]byte, n)
		if c.Rank() == 0 {
			reqs := make([]mpi.Request, n)
			for tag := range reqs {
				reqs[tag] = isend(c, eager, 1, tag)
			}
			for tag := n - 1; tag >= 0; tag -= 2 {
				reqs[tag].Cancel()
			}
			t.Announce("cancelled")
			for tag, r := range reqs {
				if _, err := r.Wait(); err == nil {
					delivered[tag] = 1
				} else {
					require.True(t, tag%2 == 1 && cancelled(err), "tag %d: %v", tag, err)
				}
			}
			require.NoError(t, mpi.Send(c, delivered, 1, n))
			return
		}
		t.Await("cancelled")
		for last := -1; ; {
			buf, s, err := mpi.RecvAlloc[byte](c, 0, mpi.AnyTag)
			require.NoError(t, err)
			if s.Tag == n {
				require.Equal(t, buf, delivered, "what the sender reports, and what arrived")
				return
			}
			require.Greater(t, s.Tag, last)
			mpitest.RequirePayload(t, buf, eager, s.Tag)
			last, delivered[s.Tag] = s.Tag, 1
		}
	}, mpi.WithPackets(16), mpi.WithUnexpectedBudget(1<<20))
}
