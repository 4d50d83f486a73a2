package progress_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/progress"
)

func TestSyncCanWaitForMoreThanAHandlerHolds(t *testing.T) {
	run(t, mpitest.Job{Ranks: 1, Only: func(b mpitest.Backend) bool { return b.Name == "inproc" }}, func(r *rig) {
		const count, size = 5, 6 << 20
		arrivals, data := r.engine.NewSync(count), mpitest.Payload(size, 1)
		require.NoError(r.t, r.Handle(0, arrivals))
		for range 2 * count {
			_, err := r.PostActive(data, progress.Target{}, progress.PostOptions{Queue: true})
			require.NoError(r.t, err)
		}
		for range 2 {
			events, err := arrivals.Wait(context.Background())
			require.NoError(r.t, err)
			mpitest.RequirePayload(r.t, events[count-1].Data, size, 1)
		}
	})
}

func TestBorrowerGivesPacketsBack(t *testing.T) {
	run(t, mpitest.Job{Ranks: 1, Only: mpitest.Plain}, func(r *rig) {
		pool, err := packetpool.New(packetpool.Config{PacketSize: 64, Limit: 1})
		require.NoError(r.t, err)
		c, called := r.WithPool(pool), make(chan struct{})
		_, err = c.PostRecv(nil, 0, 0, progress.PostOptions{Completion: progress.Borrower(func(ev progress.Event) {
			assert.Nil(r.t, pool.Get(), "the message lies in the packet")
			assert.Nil(r.t, ev.Packet)
			close(called)
		})})
		require.NoError(r.t, err)
		require.NoError(r.t, c.Send([]byte{1}, progress.Bytes, 0, 0, progress.Standard))
		for <-called; pool.Get() == nil; runtime.Gosched() {
			require.NoError(r.t, r.engine.Context().Err())
		}
		require.NoError(r.t, pool.Close())
	})
}
