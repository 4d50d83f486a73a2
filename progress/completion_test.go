package progress_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

func TestSyncCanWaitForMoreThanAHandlerHolds(t *testing.T) {
	run(t, mpitest.Job{Ranks: 1, Only: func(b mpitest.Backend) bool { return b.Name == "inproc" }}, func(r *rig) {
		const count, size = 5, 6 << 20
		arrivals, data := r.engine.NewSync(count), mpitest.Payload(size, 1)
		require.NoError(r.t, r.Handle(0, arrivals))
		for range 2 * count {
			_, err := r.PostActive(data, progress.Target{}, progress.Options{Queue: true})
			require.NoError(r.t, err)
		}
		for range 2 {
			events, err := arrivals.Wait(context.Background())
			require.NoError(r.t, err)
			mpitest.RequirePayload(r.t, events[count-1].Data, size, 1)
		}
	})
}
