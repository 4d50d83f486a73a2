package progress_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/progress"
)

func TestUnknownHandlerIsAnError(t *testing.T) {
	run(t, pair, func(r *rig) {
		to, arrivals := progress.Target{Rank: 1 - r.rank, Handler: 2}, r.engine.NewQueue()
		refused := func() {
			for _, size := range sizes {
				require.ErrorIs(r.t, r.try(r.active(make([]byte, size), to)), progress.ErrHandler)
				require.ErrorIs(r.t, r.try(r.active(nil, to, make([]byte, size))), progress.ErrHandler)
			}
			r.barrier()
		}
		refused()
		require.NoError(r.t, r.Handle(2, arrivals))
		require.ErrorIs(r.t, r.Handle(2, arrivals), progress.ErrArgument)
		r.barrier()
		r.do(r.active(nil, to))
		r.next(arrivals)
		require.NoError(r.t, r.Handle(2, nil))
		// A message on the same link comes behind the news of the removal.
		_, err := r.Sendrecv(nil, to.Rank, 0, nil, to.Rank, 0, progress.Bytes)
		require.NoError(r.t, err)
		refused()
		require.Zero(r.t, arrivals.Len())
	})
}

func TestCloseReportsAnErrorThatHadNoCompletion(t *testing.T) {
	job := mpitest.Job{Ranks: 2, Closed: func(t *testing.T, err error) { require.ErrorIs(t, err, progress.ErrHandler) }}
	run(t, job, func(r *rig) {
		if to := (progress.Target{Rank: 1}); r.rank == 0 {
			outcome, err := insist(r.active([]byte{1}, to), progress.PostOptions{})
			require.NoError(r.t, err)
			require.Equal(r.t, progress.Done, outcome)
			require.Error(r.t, r.try(r.active(nil, to)))
		}
		r.barrier()
	})
}

func TestBadPostsAreRefused(t *testing.T) {
	run(t, mpitest.Job{Ranks: 1, Only: mpitest.Plain}, func(r *rig) {
		large := make([]byte, 1<<20)
		with := func(p progress.Protocol, post posting) posting {
			return func(o progress.PostOptions) (progress.Outcome, error) {
				o.Protocol = p
				return post(o)
			}
		}
		for name, post := range map[string]posting{
			"rank":     r.active(nil, progress.Target{Rank: 1}),
			"nobody":   r.active(nil, progress.Target{Rank: progress.Nobody}),
			"tag":      r.active(nil, progress.Target{Tag: -1}),
			"handler":  r.active(nil, progress.Target{Handler: progress.MaxHandlers}),
			"parts":    r.active(nil, progress.Target{}, make([][]byte, progress.MaxParts+1)...),
			"inline":   with(progress.Inline, r.active(large, progress.Target{})),
			"eager":    with(progress.Eager, r.put(large, progress.Remote{})),
			"protocol": with(9, r.active(nil, progress.Target{})),
			"send":     func(o progress.PostOptions) (progress.Outcome, error) { return r.PostSend(nil, 1, 0, o) },
			"receive":  func(o progress.PostOptions) (progress.Outcome, error) { return r.PostRecv(large, 0, -5, o) },
			"no place": func(progress.PostOptions) (progress.Outcome, error) {
				return r.PostRecv(nil, 0, 0, progress.PostOptions{})
			},
		} {
			require.ErrorIs(r.t, r.try(post), progress.ErrArgument, name)
		}
		_, err := r.engine.Register(large[1:], progress.Atomic)
		require.ErrorIs(r.t, err, progress.ErrArgument)
		_, err = r.engine.Open(progress.Tables, 0)
		require.ErrorIs(r.t, err, progress.ErrArgument)
	})
}

func TestCallerChoosesTheProtocol(t *testing.T) {
	run(t, mpitest.Job{Ranks: 2, Options: []mpi.Option{mpi.WithEagerLimit(64)}}, func(r *rig) {
		peer := 1 - r.rank
		send := func(size, tag int, p progress.Protocol) progress.Outcome {
			outcome, err := insist(func(o progress.PostOptions) (progress.Outcome, error) {
				return r.PostSend(mpitest.Payload(size, tag), peer, tag, o)
			}, progress.PostOptions{Completion: r.events, Protocol: p})
			require.NoError(r.t, err)
			return outcome
		}
		require.Equal(r.t, progress.Done, send(8, 0, progress.Inline))
		require.Equal(r.t, progress.Done, send(1000, 1, progress.Eager))
		require.Equal(r.t, progress.Posted, send(1000, 2, progress.BySize))
		require.Equal(r.t, progress.Posted, send(8, 3, progress.Rendezvous))
		require.Zero(r.t, r.events.Len(), "a send has completed without its receive")
		r.barrier()
		for tag, size := range []int{8, 1000, 1000, 8} {
			buf := make([]byte, size)
			_, err := r.Recv(buf, progress.Bytes, peer, tag)
			require.NoError(r.t, err)
			mpitest.RequirePayload(r.t, buf, size, tag)
		}
		require.NoError(r.t, r.next(r.events).Err)
		require.NoError(r.t, r.next(r.events).Err)
	})
}

// A sender that ignores everything but Retry is stopped by a queue that nobody
// reads, and other traffic still passes.
func TestFloodIsHeldBack(t *testing.T) {
	run(t, mpitest.Job{Ranks: 2, Options: []mpi.Option{mpi.WithUnexpectedBudget(1 << 20)}, Only: mpitest.Plain}, func(r *rig) {
		const size, most = 60_000, 40 << 20
		require.NoError(r.t, r.Handle(0, r.events))
		r.barrier()
		sent := []int{0}
		for stalls := 0; r.rank == 0 && stalls < 20; {
			outcome, err := r.PostActive(mpitest.Payload(size, sent[0]), progress.Target{Rank: 1, Tag: sent[0]}, progress.PostOptions{})
			require.NoError(r.t, err)
			if stalls++; outcome == progress.Retry {
				_, _, _ = r.Iprobe(progress.Bytes, 1, 0)
				time.Sleep(50 * time.Microsecond)
			} else {
				stalls, sent[0] = 0, sent[0]+1
			}
			require.Less(r.t, sent[0]*size, most)
		}
		require.NoError(r.t, mpi.Bcast(r.world, sent, 0))
		seen := map[int]bool{}
		for range sent[0] * r.rank {
			ev := r.next(r.events)
			mpitest.RequirePayload(r.t, ev.Data, size, ev.Tag)
			seen[ev.Tag] = true
		}
		require.Len(r.t, seen, sent[0]*r.rank)
	})
}

func TestHandlersReplyFromHandlers(t *testing.T) {
	rounds := 300
	if long {
		rounds = 1_000_000
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	tiny := []mpi.Option{mpi.WithUnexpectedBudget(4096), mpi.WithDevices(1)}
	run(t, mpitest.Job{Ranks: 2, Options: tiny, Slowness: 10}, func(r *rig) {
		const balls = 8
		var depth atomic.Int32
		done := r.engine.NewSync(balls)
		throw := func(tag int) {
			_, err := insist(r.active(nil, progress.Target{Rank: 1 - r.rank, Tag: tag}), progress.PostOptions{Queue: tag%2 == 0})
			assert.NoError(r.t, err)
		}
		require.NoError(r.t, r.Handle(0, progress.Handler(func(ev progress.Event) {
			assert.EqualValues(r.t, 1, depth.Add(1), "handlers overlap")
			defer depth.Add(-1)
			if r.Device().Progress(); ev.Tag > 0 {
				throw(ev.Tag - 1)
			} else {
				done.Complete(ev)
			}
		})))
		r.barrier()
		for range balls {
			throw(rounds / balls)
		}
		_, err := done.Wait(context.Background())
		require.NoError(r.t, err)
		r.barrier()
	})
}

func TestPanicInHandlerFailsTheJob(t *testing.T) {
	for cause, f := range map[string]func(){"panic: boom": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		mpitest.Guard(t, func() {
			later := make(chan progress.Event, 1)
			err := mpi.Run(1, func(world *mpi.Comm) error {
				c := world.Channel()
				c.Irecv(nil, progress.Bytes, 0, 1).Notify(progress.Chan(later), 0)
				c.Irecv(nil, progress.Bytes, 0, 0).Notify(progress.Handler(func(progress.Event) { f() }), 0)
				assert.NoError(t, mpi.Send[byte](world, nil, 0, 0))
				return (<-later).Err
			})
			require.ErrorContains(t, err, cause)
		})
	}
}

// A message is built in a packet, received in one, and sent back from that. A pool
// of one packet lasts only if each is given back.
func TestPacketsAreBorrowed(t *testing.T) {
	run(t, pair, func(r *rig) {
		pool, err := packetpool.New(packetpool.Config{PacketSize: 100_000, Limit: 1})
		require.NoError(r.t, err)
		defer func() { require.NoError(r.t, pool.Close()) }()
		c, arrivals := r.WithPool(pool), r.engine.NewQueue()
		require.NoError(r.t, c.Handle(0, arrivals))
		for id, size := range []int{8, 1000, 100_000, 100_001} {
			r.barrier()
			if fits := size <= pool.PacketSize(); r.rank == 1 {
				ev := r.next(arrivals)
				require.Equal(r.t, fits, ev.Packet != nil)
				r.do(func(o progress.PostOptions) (progress.Outcome, error) {
					o.Packet = ev.Packet
					return c.PostSend(ev.Data, 0, id, o)
				})
			} else {
				var packet *packetpool.Packet
				buf := make([]byte, size)
				if fits {
					packet = pool.Get()
					buf = packet.Bytes()[:size]
				}
				r.do(func(o progress.PostOptions) (progress.Outcome, error) {
					o.Packet = packet
					return c.PostActive(mpitest.Fill(buf, id), progress.Target{Rank: 1}, o)
				})
				_, err := c.PostRecv(nil, 1, id, progress.PostOptions{Completion: arrivals})
				require.NoError(r.t, err)
				ev := r.next(arrivals)
				mpitest.RequirePayload(r.t, ev.Data, size, id)
				if require.Equal(r.t, fits, ev.Packet != nil); fits {
					ev.Packet.Release()
				}
			}
		}
		require.NotNil(r.t, pool.Get())
	})
}

func TestTablesAreApart(t *testing.T) {
	run(t, pair, func(r *rig) {
		peer := 1 - r.rank
		var sends []progress.Request
		channels := []*progress.Channel{r.world.Channel()}
		for _, at := range [][2]int{{0, 0}, {0, 1}, {progress.Tables - 1, 0}} {
			c, err := r.engine.Open(at[0], at[1])
			require.NoError(r.t, err)
			channels = append(channels, c)
		}
		for i, c := range channels {
			sends = append(sends, c.Isend([]byte{byte(i)}, progress.Bytes, peer, 0, progress.Standard))
		}
		for i, c := range slices.Backward(channels) {
			got := []byte{0xff}
			_, err := c.Recv(got, progress.Bytes, progress.Any, progress.Any)
			require.NoError(r.t, err)
			require.EqualValues(r.t, i, got[0])
		}
		require.NoError(r.t, progress.WaitAll(sends))
	})
}

func TestSyncTakesManyProducers(t *testing.T) {
	const ranks = 3
	run(t, mpitest.Job{Ranks: ranks}, func(r *rig) {
		all := r.engine.NewSync(ranks + 1)
		require.NoError(r.t, r.Handle(0, all))
		for round := range 2 {
			r.barrier()
			for rank := range ranks {
				r.do(r.active(nil, progress.Target{Rank: rank, Tag: round}))
			}
			_, ready := all.Test()
			require.False(r.t, ready)
			go all.Complete(progress.Event{Status: progress.Status{Source: ranks, Tag: round}})
			events, err := all.Wait(context.Background())
			require.NoError(r.t, err)
			var sources []int
			for _, ev := range events {
				require.Equal(r.t, round, ev.Tag)
				sources = append(sources, ev.Source)
			}
			require.ElementsMatch(r.t, []int{0, 1, 2, 3}, sources)
		}
	})
}
