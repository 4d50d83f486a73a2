package mpi_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestZeroRequestIsComplete(t *testing.T) {
	var r mpi.Request
	<-r.Done()
	r.Cancel()
	require.NoError(t, errOf(r.Wait()))
	done, _, err := r.Test()
	require.NoError(t, err)
	require.True(t, done)
	require.NoError(t, mpi.WaitAll(r, r))
	for _, reqs := range [][]mpi.Request{nil, {r, r}} {
		i, _, err := mpi.WaitAny(reqs...)
		require.NoError(t, err)
		require.Equal(t, -1, i)
	}
}

// completers are the ways to see a request to its end.
var completers = []func(mpi.Request) (mpi.Status, error){
	mpi.Request.Wait,
	func(r mpi.Request) (mpi.Status, error) {
		for {
			if done, s, err := r.Test(); done {
				return s, err
			}
			runtime.Gosched()
		}
	},
	func(r mpi.Request) (mpi.Status, error) {
		<-r.Done()
		return r.Wait()
	},
	func(r mpi.Request) (mpi.Status, error) {
		_, s, err := mpi.WaitAny(mpi.Request{}, r)
		return s, err
	},
}

func TestCompletionConsumesTheRequest(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		peer := 1 - c.Rank()
		for tag, complete := range completers {
			for _, n := range protocols {
				buf := make([]byte, n)
				in := mpi.Irecv(c, buf, peer, tag)
				requirePending(t, in)
				barrier(t, c)
				out := isend(c, n, peer, tag)
				s, err := complete(in)
				require.NoError(t, err)
				require.Equal(t, mpi.Status{Source: peer, Tag: tag, Count: n}, s)
				mpitest.RequirePayload(t, buf, n, tag)
				require.NoError(t, errOf(complete(out)))

				// These reuse what the stale requests point to.
				later := []mpi.Request{mpi.Irecv[byte](c, nil, c.Rank(), 9), mpi.Irecv[byte](c, nil, c.Rank(), 9)}
				for _, stale := range []mpi.Request{in, out} {
					stale.Cancel()
					for _, again := range completers {
						require.ErrorIs(t, errOf(again(stale)), mpi.ErrConsumed)
					}
				}
				for _, r := range later {
					requirePending(t, r)
					send(t, c, 0, c.Rank(), 9)
					wait(t, r)
				}
			}
		}
	})
}

func TestFailedRequestIsConsumed(t *testing.T) {
	mpitest.Run(t, 1, func(t *mpitest.T, c *mpi.Comm) {
		for _, complete := range completers {
			for _, r := range []mpi.Request{isend(c, 1, 7, 0), mpi.Irecv[byte](c, nil, 7, 0), isend(nil, 1, 0, 0)} {
				r.Cancel()
				require.ErrorIs(t, errOf(complete(r)), mpi.ErrArgument)
				require.ErrorIs(t, errOf(complete(r)), mpi.ErrConsumed)
			}
		}
	})
}

func TestOneOfRacingWaitersWins(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for tag := range 60 {
			if c.Rank() == 0 {
				recv(t, c, 0, 1, tag)
				send(t, c, mixedSize(tag), 1, tag)
				continue
			}
			buf := make([]byte, mixedSize(tag))
			r := mpi.Irecv(c, buf, 0, tag)
			var winners atomic.Int32
			t.Parallel(2*len(completers), func(i int) {
				if i == tag%len(completers) {
					send(t, c, 0, 0, tag)
				}
				if s, err := completers[i%len(completers)](r); err != nil {
					require.ErrorIs(t, err, mpi.ErrConsumed)
				} else {
					winners.Add(1)
					mpitest.RequirePayload(t, buf[:s.Count], len(buf), tag)
				}
				wait(t, mpi.Irecv[byte](c, nil, mpi.ProcNull, 0)) // Recycles under the losers' feet.
			})
			require.EqualValues(t, 1, winners.Load())
		}
	})
}

func TestWaitAny(t *testing.T) {
	order := []int{3, 0, 5, 1, 4, 2}
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		comms := []*mpi.Comm{c, dup(t, c), dup(t, c)} // On different devices.
		if c.Rank() == 0 {
			for _, i := range order {
				recv(t, c, 0, 1, i)
				time.Sleep(time.Duration(i%2) * time.Millisecond) // The waiter parks.
				send(t, comms[i%3], mixedSize(i), 1, i)
			}
			return
		}
		reqs := make([]mpi.Request, len(order))
		for i := range reqs {
			reqs[i] = mpi.Irecv(comms[i%3], make([]byte, mixedSize(i)), 0, i)
		}
		for _, want := range order {
			send(t, c, 0, 0, want)
			i, s, err := mpi.WaitAny(reqs...)
			require.NoError(t, err)
			require.Equal(t, want, i)
			require.Equal(t, mpi.Status{Source: 0, Tag: i, Count: mixedSize(i)}, s)
			require.Zero(t, reqs[i])
		}
	}, mpi.WithDevices(3))
}

func TestWaitAllOutlastsErrors(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			send(t, c, eager, 1, 1)
			send(t, c, rendezvous, 1, 2)
			return
		}
		buf := make([]byte, rendezvous)
		err := mpi.WaitAll(isend(c, 1, 9, 0), mpi.Irecv(c, make([]byte, 1), 0, 1), mpi.Request{}, mpi.Irecv(c, buf, 0, 2))
		require.ErrorIs(t, err, mpi.ErrArgument)
		require.ErrorAs(t, err, new(*mpi.TruncateError))
		mpitest.RequirePayload(t, buf, rendezvous, 2)
	})
}

// The library keeps the buffer of an abandoned send alive until it is received,
// and no longer.
func TestAbandonedRequestCompletesAndIsCollected(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 1 {
			barrier(t, c)
			recv(t, c, rendezvous, 0, 1)
			barrier(t, c)
			return
		}
		buf := mpitest.Payload(rendezvous, 1)
		alive := weak.Make(&buf[0])
		mpi.Isend(c, buf, 1, 1)
		runtime.GC()
		require.True(t, alive.Value() != nil, "the buffer of a pending send was collected")
		barrier(t, c)
		barrier(t, c)
		require.Eventually(t, func() bool {
			runtime.GC()
			return alive.Value() == nil
		}, 5*time.Second, time.Millisecond, "the buffer of a completed send is still referenced")
	})
}
