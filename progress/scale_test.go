package progress

import (
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport/inproc"
)

func liveBytes() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// exchangeWith has each rank swap a message with the ranks at each distance.
func exchangeWith(t testing.TB, engines []*Engine, distances ...int) {
	members := make([]int32, len(engines))
	for rank := range members {
		members[rank] = int32(rank)
	}
	var wg sync.WaitGroup
	for rank, e := range engines {
		wg.Go(func() {
			c, n := e.Channel(Group{Members: members, Rank: rank}, 0, 0), len(engines)
			for _, d := range distances {
				var got [1]byte
				_, err := c.Sendrecv(got[:], (rank+n-d)%n, 0, []byte{byte(rank)}, (rank+d)%n, 0, raw)
				assert.NoError(t, err)
				assert.Equal(t, byte((rank+n-d)%n), got[0])
			}
		})
	}
	wg.Wait()
}

// footprint returns a rank's heap memory in a job where each talks to four others.
func footprint(t *testing.T, ranks int) int {
	before := liveBytes()
	engines, err := InProcess(ranks, WithDevices(1), WithBackend(inproc.New(inproc.Faults{}).Backend()),
		func(s *settings.Settings) { s.Host = func(rank int) int { return rank / 16 } })
	require.NoError(t, err)
	exchangeWith(t, engines, 1, ranks/4)
	for _, e := range engines {
		d := e.devices[0]
		d.locked(func() { assert.Len(t, d.used, 4) })
	}
	bytes := (liveBytes() - before) / ranks
	closeAll(t, engines)
	t.Logf("%d ranks: %d bytes each", ranks, bytes)
	return bytes
}

func TestMemoryFollowsThePeersInUse(t *testing.T) {
	const few, bytesPerRankOfJob = 64, 28
	const pages = 16 << 10 // In a large job, peers lie on different pages of the tables.
	manyRanks := 4096
	if racesync.Enabled {
		manyRanks = 512
	}
	small, large := footprint(t, few), footprint(t, manyRanks)
	assert.Less(t, large-small, pages+bytesPerRankOfJob*manyRanks)
}

// descriptors returns how many a rank holds, over real back ends, in a job where
// each talks to one rank on its host and three on others.
func descriptors(t *testing.T, ranks int) int {
	count := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(open)
	}
	options := []Option{sharedMemory(t), WithTransports("shm", "tcp"), WithDevices(1), pairsOnHosts}
	before := count()
	engines, err := InProcess(ranks, options...)
	require.NoError(t, err)
	defer closeAll(t, engines)
	exchangeWith(t, engines, 1, 4)
	return (count() - before + ranks/2) / ranks
}

func TestConnectionsFollowThePeersInUse(t *testing.T) {
	few, many := descriptors(t, 16), descriptors(t, 128)
	t.Logf("%d and %d descriptors each", few, many)
	assert.LessOrEqual(t, many, few+1) // A handshake may not have let go yet.
}
