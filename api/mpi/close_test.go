package mpi_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// A rank closes when its body returns.

// undelivered checks that closing reports so many messages to peer.
func undelivered(peer, messages int) func(*testing.T, error) {
	return func(t *testing.T, err error) {
		requireBlames(t, err, mpi.ErrClosed, peer)
		var lost *mpi.UndeliveredError
		require.ErrorAs(t, err, &lost)
		require.Equal(t, messages, lost.Messages)
	}
}

// awaitClosed waits until this rank knows that peer has closed.
func awaitClosed(t *mpitest.T, c *mpi.Comm, peer int) {
	requireBlames(t, errOf(mpi.Recv[byte](c, nil, peer, 99)), mpi.ErrClosed, peer)
}

func TestClosingServesItsSends(t *testing.T) {
	const n = 21
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		comms := []*mpi.Comm{c, dup(t, c), dup(t, c)}
		if c.Rank() == 0 {
			for tag := range n {
				isend(comms[tag%3], mixedSize(tag), 1, tag)
			}
			return
		}
		awaitClosed(t, c, 0)
		for tag := range n {
			source := []int{0, mpi.AnySource}[tag%2]
			require.Equal(t, tag, probe(t, comms[tag%3], source, mpi.AnyTag).Tag)
			recv(t, comms[tag%3], mixedSize(tag), source, tag)
		}
	}, mpi.WithDevices(3))
}

func TestClosingReportsUndelivered(t *testing.T) {
	mpitest.Job{Ranks: 3, Closed: undelivered(2, 3)}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			for tag, n := range []int{inline, eager, rendezvous, inline, rendezvous} {
				isend(c, n, 2, tag)
			}
			send(t, c, inline, 1, 0)
			return
		}
		if awaitClosed(t, c, 0); c.Rank() == 1 {
			recv(t, c, inline, 0, 0)
			return
		}
		recv(t, c, eager, 0, 1)
		recv(t, c, rendezvous, 0, 4)
	})
}

// No call has reported these sends' fate, so closing must, whoever closes first.
func TestClosingLastReportsUndelivered(t *testing.T) {
	mpitest.Job{Ranks: 2, Closed: undelivered(1, 2)}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 1 {
			probe(t, c, 0, 2)
			return
		}
		isend(c, inline, 1, 1)
		isend(c, rendezvous, 1, 2)
		awaitClosed(t, c, 1)
		time.Sleep(time.Millisecond)
	})
}

func TestClosingReportsMessagesToItself(t *testing.T) {
	mpitest.Job{Ranks: 1, Closed: undelivered(0, 2)}.Run(t, func(_ *mpitest.T, c *mpi.Comm) {
		isend(c, inline, 0, 1)
		isend(c.Self(), rendezvous, 0, 2)
	})
}

func TestClosingReportsClaimedMessages(t *testing.T) {
	mpitest.Job{Ranks: 2, Closed: undelivered(1, 2)}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			isend(c, inline, 1, 1)
			isend(c, rendezvous, 1, 1)
			return
		}
		awaitClosed(t, c, 0)
		for range 2 {
			require.NoError(t, errOf2(mpi.Mprobe[byte](c, 0, 1)))
		}
	})
}

func TestCallsOnAClosedRankFail(t *testing.T) {
	for name, connected := range map[string]bool{"connected": true, "never connected": false} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
				if connected {
					checkCollectives(t, c, inline)
				}
				switch c.Rank() {
				case 0:
					calls := blockingCalls(2)
					names := slices.Collect(maps.Keys(calls))
					t.Parallel(len(names), func(i int) {
						t.Announce("calling")
						requireBlames(t, calls[names[i]](c), mpi.ErrClosed, 2)
					})
					assertAll(t, mpi.ErrClosed, "rank 2", trySends(c, 2, 0))
					requireBlames(t, errOf2(mpi.Iprobe[byte](c, 2, 0)), mpi.ErrClosed, 2)
					fallthrough
				case 1:
					talk(t, c, 1-c.Rank())
					require.NoError(t, c.Context().Err())
				case 2:
					t.Await("calling")
				}
			})
		})
	}
}

// A send that races with its destination's closing fails, or closing reports it.
func TestSendRacesWithClosing(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		for seed := range uint64(scale(10, 300)) {
			accepted, received := 0, int(seed%3)
			err := mpi.Run(2, func(c *mpi.Comm) error {
				dawdle(rand.New(rand.NewPCG(seed, uint64(c.Rank()))))
				if c.Rank() == 1 {
					for range received {
						assert.NoError(t, errOf2(mpi.RecvAlloc[byte](c, 0, 0)))
					}
					return nil
				}
				for range 20 {
					if err := mpi.Send(c, make([]byte, eager), 1, 0); err == nil {
						accepted++
					} else {
						assert.ErrorIs(t, err, mpi.ErrClosed)
					}
				}
				return nil
			}, options()...)
			if accepted == received {
				require.NoError(t, err)
			} else {
				undelivered(1, accepted-received)(t, err)
			}
		}
	})
}

func TestCollectiveWithAClosedRankFails(t *testing.T) {
	mpitest.Run(t, 4, func(t *mpitest.T, c *mpi.Comm) {
		d := dup(t, c)
		if c.Rank() == 3 {
			return
		}
		awaitClosed(t, c, 3)
		var p *mpi.PeerError
		require.ErrorAs(t, errOf(mpi.AllreduceOne(d, 1, mpi.Sum)), &p)
		require.Equal(t, 3, p.Peer, "%v", p)
	})
}

func TestAnySourceFailsOnceAllHaveClosed(t *testing.T) {
	// It takes two seconds, and no back end has a part in it.
	mpitest.Guard(t, func() {
		err := mpi.Run(3, func(c *mpi.Comm) error {
			if c.Rank() != 0 {
				return nil
			}
			return errOf(mpi.Recv[byte](c, nil, mpi.AnySource, 0))
		})
		require.ErrorIs(t, err, mpi.ErrClosed)
	})
}

// The receives are abandoned, but they have matched, so their sends must succeed.
func TestClosingFinishesMatchedReceives(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		left, right := ring(c)
		out := isend(c, 1<<20, right, 1)
		probe(t, c, left, 1)
		mpi.Irecv(c, make([]byte, 1<<20), left, 1)
		mpi.Irecv(c, make([]byte, 1), left, 2) // This one never matches.
		if c.Rank() == 0 {
			wait(t, out)
		}
	})
}

func TestAllCloseAtOnce(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		for trial := range scale(6, 200) {
			require.NoError(t, mpi.Run(2+trial%5, func(c *mpi.Comm) error {
				if trial%3 == 0 {
					return nil
				}
				d, err := c.Dup()
				if err != nil {
					return err
				}
				for dest := range c.Size() {
					isend(d, mixedSize(trial+dest), dest, 0)
				}
				for range c.Size() {
					err = errors.Join(err, errOf2(mpi.RecvAlloc[byte](d, mpi.AnySource, 0)))
				}
				return err
			}, append(options(), mpi.WithDevices(2))...))
		}
	})
}

func TestClosedEnv(t *testing.T) {
	mpitest.Guard(t, func() {
		env, err := mpi.Init()
		require.NoError(t, err)
		c := env.World()
		require.Equal(t, []int{0, 1}, []int{c.Rank(), c.Size()}, "without a launcher")

		pending := mpi.Irecv[byte](c, nil, mpi.AnySource, 0)
		blocked := make(chan error)
		go func() { blocked <- errOf(mpi.Probe[byte](c, 0, 0)) }()
		sent := isend(c, inline, 0, 1)
		m, _, err := mpi.Mprobe[byte](c, 0, 1)
		require.NoError(t, err)

		err = env.Close()
		undelivered(0, 1)(t, err)
		require.Equal(t, err, env.Close())
		require.NoError(t, errOf(sent.Wait()))
		require.ErrorIs(t, errOf(pending.Wait()), mpi.ErrClosed)
		require.ErrorIs(t, <-blocked, mpi.ErrClosed)
		require.ErrorIs(t, errOf(m.Recv(make([]byte, inline))), mpi.ErrClosed)
		require.ErrorIs(t, c.Abort(1), mpi.ErrClosed)
		require.ErrorIs(t, errOf(mpi.Alloc[byte](c, 1)), mpi.ErrClosed)
		require.Error(t, c.Context().Err())
		assertUnusable(t, c, mpi.ErrClosed, "closed")
	})
}
