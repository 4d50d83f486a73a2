package progress_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

func TestEveryModeCompletesBlockingCalls(t *testing.T) {
	for _, mode := range []progress.Mode{progress.Polling, progress.Manual} {
		t.Run(mode.String(), func(t *testing.T) {
			// With no spin, every wait is left to the background, on the wrong device too.
			options := []mpi.Option{mpi.WithProgress(mode), mpi.WithSpin(0), mpi.WithDevices(2)}
			run(t, mpitest.Job{Ranks: 2, Options: options, Only: mpitest.Plain}, func(r *rig) {
				memory, m, keys := r.expose(100_000, false, everyAccess)
				r.do(r.put(mpitest.Payload(len(memory), r.rank), progress.Remote{Rank: 1 - r.rank, Key: keys[1-r.rank]}))
				r.barrier()
				require.NoError(r.t, m.Deregister())
				mpitest.RequirePayload(r.t, memory, len(memory), 1-r.rank)
			})
		})
	}
}

func TestModeSaysWhoMakesProgress(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		engines, err := progress.InProcess(2, append(options(), progress.WithDevices(1))...)
		require.NoError(t, err)
		from, _ := engines[0].Open(0, 0)
		to, _ := engines[1].Open(0, 0)
		var arrived atomic.Int32
		require.NoError(t, to.Handle(0, progress.Handler(func(progress.Event) { arrived.Add(1) })))
		for i, mode := range []progress.Mode{progress.Background, progress.Manual, progress.Polling, progress.Manual, progress.Background} {
			require.NoError(t, to.Device().SetProgress(mode))
			_, err := from.PostActive(nil, progress.Target{Rank: 1}, progress.PostOptions{Queue: true})
			require.NoError(t, err)
			if mode == progress.Manual {
				time.Sleep(5 * time.Millisecond)
				require.EqualValues(t, i, arrived.Load(), "something has made progress")
			}
			for ; int(arrived.Load()) == i; runtime.Gosched() {
				if from.Device().Progress(); mode == progress.Manual {
					to.Device().Progress()
				}
			}
		}
		closed := make(chan error)
		go func() { closed <- engines[0].Close() }()
		require.NoError(t, engines[1].Close())
		require.NoError(t, <-closed)
	})
}

func TestBadModesAreRefused(t *testing.T) {
	run(t, mpitest.Job{Ranks: 1, Only: mpitest.Plain}, func(r *rig) {
		d, err := r.engine.NewDevice()
		require.NoError(r.t, err)
		require.ErrorIs(r.t, d.SetProgress(7), progress.ErrArgument)
		require.NoError(r.t, d.Close())
		require.ErrorIs(r.t, d.SetProgress(progress.Polling), progress.ErrClosed)
	})
}

// None of these may reach the back end, whose memory is gone.
func TestDevicesAndPromisesOutlastTheEngine(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		engines, err := progress.InProcess(1, options()...)
		require.NoError(t, err)
		c, _ := engines[0].Open(0, 0)
		d, err := engines[0].NewDevice()
		require.NoError(t, err)
		require.NoError(t, engines[0].Close())

		require.NoError(t, d.SetProgress(progress.Polling))
		require.False(t, d.Progress())
		require.NoError(t, d.Close())
		awaited, first := c.Promise(nil)
		notified, second := c.Promise(nil)
		events := make(chan progress.Event)
		notified.Notify(progress.Chan(events), 0)
		done := awaited.Done()
		time.AfterFunc(time.Millisecond, func() {
			first.Resolve(progress.Status{}, nil)
			second.Resolve(progress.Status{}, nil)
		})
		_, err = awaited.Wait()
		require.NoError(t, err)
		<-done
		require.NoError(t, (<-events).Err)
	})
}
