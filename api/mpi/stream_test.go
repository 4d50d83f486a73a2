package mpi_test

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

func newStream(t *mpitest.T, c *mpi.Comm) *mpi.Stream {
	s, err := c.NewStream()
	require.NoError(t, err)
	return s
}

func onStream(t *mpitest.T, c *mpi.Comm, s *mpi.Stream) *mpi.Comm {
	on, err := c.OnStream(s)
	require.NoError(t, err)
	return on
}

func TestStreamCommunicators(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		var s *mpi.Stream
		if world.Rank() != 1 {
			s = newStream(t, world)
		}
		c := onStream(t, world, s)
		require.Equal(t, []int{0, 1, 2}, c.Translate(world))
		requireAllPairsWork(t, c)
		reversed, err := c.Split(0, -c.Rank())
		require.NoError(t, err)
		require.Equal(t, s, reversed.Stream())
		require.Nil(t, world.Stream())

		if s != nil { // Its device passes on, and its communicators still work.
			require.NoError(t, s.Free())
			s = newStream(t, world)
		}
		requireWorks(t, onStream(t, world, s))
		requireWorks(t, reversed)
	})
}

func TestMultiplexedStreams(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		a := newStream(t, world)
		streams := [][]*mpi.Stream{{a}, {a, nil, newStream(t, world), a}, {}}[world.Rank()]
		comms, err := world.OnStreams(streams...)
		require.NoError(t, err)
		t.Parallel(len(streams), func(i int) {
			rank, err := comms[i].RankOf(world.Rank(), i)
			require.NoError(t, err)
			require.Equal(t, []int{rank, 5}, []int{comms[i].Rank(), comms[i].Size()})
			require.Equal(t, streams[i], comms[i].Stream())
			requireAllPairsWork(t, comms[i])
		})
	})
}

func TestStreamProgress(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		s := newStream(t, world)
		c, other := onStream(t, world, s), 1-world.Rank()
		for tag, mode := range []progress.Mode{progress.Manual, progress.Polling, progress.Background, progress.Manual} {
			require.NoError(t, s.SetProgress(mode))
			buf := make([]byte, rendezvous)
			reqs := []mpi.Request{mpi.Irecv(c, buf, other, tag), isend(c, rendezvous, other, tag)}
			for progress.Request(reqs[0]).Pending() || progress.Request(reqs[1]).Pending() {
				if mode != progress.Manual || !s.Progress() {
					time.Sleep(50 * time.Microsecond)
				}
			}
			require.NoError(t, mpi.WaitAll(reqs...))
			mpitest.RequirePayload(t, buf, rendezvous, tag)

			// One wait serves the stream and the world.
			reqs = []mpi.Request{mpi.Irecv[byte](c, nil, other, tag), mpi.Irecv[byte](world, nil, other, tag)}
			for want, comm := range []*mpi.Comm{c, world} {
				send(t, comm, 0, other, tag)
				got, _, err := mpi.WaitAny(reqs...)
				require.NoError(t, err)
				require.Equal(t, want, got)
				barrier(t, world)
			}
		}

		// The device's next stream is served in the background again.
		require.NoError(t, s.Free())
		c = onStream(t, world, newStream(t, world))
		r := isend(c, rendezvous, other, 0)
		for in := mpi.Irecv(c, make([]byte, rendezvous), other, 0); progress.Request(in).Pending(); {
			time.Sleep(50 * time.Microsecond)
		}
		wait(t, r)
	})
}

func TestEnqueuedOperationsRunInOrder(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		s := newStream(t, world)
		c, other := onStream(t, world, s), 1-world.Rank()
		gate := make(chan struct{})
		require.NoError(t, s.Enqueue(func() error { <-gate; return nil }))

		const laps, n = 3, rendezvous / 8
		data, swapped := make([]int, n), make([]int, n)
		count := func() error { data[n-1]++; return nil }
		var status mpi.Status
		for range laps {
			if c.Rank() == 0 {
				require.NoError(t, errors.Join(s.Enqueue(count), mpi.EnqueueSend(c, data, 1, 4), mpi.EnqueueRecv(c, data, 1, 4, &status)))
			} else {
				require.NoError(t, errors.Join(mpi.EnqueueRecv(c, data, 0, 4, &status), s.Enqueue(count), mpi.EnqueueSend(c, data, 0, 4)))
			}
		}
		var in, out mpi.Request
		require.NoError(t, errors.Join(
			mpi.EnqueueIsend(c, data, other, 5, &out), mpi.EnqueueIrecv(c, swapped, other, 5, &in), s.EnqueueWait(&in, &out)))
		close(gate) // None of that has blocked.

		require.NoError(t, s.Wait())
		require.Equal(t, mpi.Status{Source: other, Tag: 4, Count: n}, status)
		require.Equal(t, []int{2 * laps, 2 * laps}, []int{data[n-1], swapped[n-1]})
		require.Zero(t, in)
	})
}

func TestAFailedEntrySkipsTheRest(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		s := newStream(t, world)
		c, ran := onStream(t, world, s), 0
		count := func() error { ran++; return nil }
		var r mpi.Request
		require.NoError(t, errors.Join(
			mpi.EnqueueIrecv(c, make([]int, 1), 0, 0, &r), mpi.EnqueueSend(c, []int{1}, 9, 0),
			s.Enqueue(count), mpi.EnqueueSend(c, []int{1}, 0, 0), s.EnqueueWait(&r)))
		require.ErrorContains(t, s.Wait(), "rank 9 is outside")
		require.Zero(t, ran)

		send(t, c, inline, 0, 0)
		recv(t, c, inline, 0, 0) // The enqueued receive is gone.
		require.NoError(t, errors.Join(s.Enqueue(count), s.Wait()))
		require.Equal(t, 1, ran)
	})
}

func TestClosingFinishesTheQueues(t *testing.T) {
	errUnheard := errors.New("unheard of")
	mpitest.Job{
		Ranks: 2, Only: mpitest.Plain,
		Closed: func(t *testing.T, err error) { require.ErrorIs(t, err, errUnheard) },
	}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		s := newStream(t, world)
		if c := onStream(t, world, s); c.Rank() == 1 {
			recv(t, c, rendezvous, 0, 0)
		} else {
			require.NoError(t, errors.Join(
				s.Enqueue(func() error { time.Sleep(time.Millisecond); return nil }),
				mpi.EnqueueSend(c, mpitest.Payload(rendezvous, 0), 1, 0), s.Enqueue(func() error { return errUnheard })))
		}
	})
}

func TestAnEntryThatDoesNotReturnFailsTheJob(t *testing.T) {
	for text, end := range map[string]func(){"out of cheese": func() { panic("out of cheese") }, "Goexit": runtime.Goexit} {
		mpitest.Guard(t, func() {
			err := mpi.Run(1, func(world *mpi.Comm) error {
				s, err := world.NewStream()
				if err != nil {
					return err
				}
				return errors.Join(s.Enqueue(func() error { end(); return nil }), s.Wait())
			})
			require.ErrorIs(t, err, mpi.ErrFailed)
			require.ErrorContains(t, err, text)
		})
	}
}

func TestBadStreams(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		open, freed := newStream(t, world), newStream(t, world)
		require.NoError(t, freed.Free())
		nothing := func() error { return nil }
		for name, err := range map[string]error{
			"no communicator":   errOf((*mpi.Comm)(nil).NewStream()),
			"no stream":         mpi.EnqueueSend(world, []int{1}, 0, 0),
			"no function":       open.Enqueue(nil),
			"no request":        mpi.EnqueueIrecv[int](onStream(t, world, open), nil, 0, 0, nil),
			"no request's wait": open.EnqueueWait(nil),
			"nil":               (*mpi.Stream)(nil).Free(),
			"zero":              errOf(world.OnStream(new(mpi.Stream))),
			"freed":             errOf(world.OnStreams(open, freed)),
			"freed queue":       freed.Enqueue(nothing),
			"freed mode":        freed.SetProgress(progress.Manual),
			"unknown mode":      open.SetProgress(9),
			"freed twice":       freed.Free(),
		} {
			require.ErrorIs(t, err, mpi.ErrArgument, name)
		}
	})
}
