package soak_test

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/test/soak"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// TestSoak runs one job for each of the settings and each back end. SOAK_TIME says how
// long each lasts.
func TestSoak(t *testing.T) {
	length := defaultLength
	if text := os.Getenv("SOAK_TIME"); text != "" {
		var err error
		length, err = time.ParseDuration(text)
		require.NoError(t, err, "SOAK_TIME")
	}
	run := func(name string, job mpitest.Job) {
		job.Slowness = 10 + int(length/(10*time.Second)) // Rounds have a watchdog of their own.
		t.Run(name, func(t *testing.T) { job.Run(t, func(t *mpitest.T, world *mpi.Comm) { play(t, world, length) }) })
	}
	run("default", mpitest.Job{Ranks: 4})
	run("tiny", mpitest.Job{Ranks: 3, Options: []mpi.Option{
		mpi.WithPackets(8), mpi.WithUnexpectedBudget(32 << 10), mpi.WithEagerLimit(1 << 10), mpi.WithDevices(2), mpi.WithSpin(0),
	}})
}

// play plays rounds, and checks that the second half leaves the process as it found it.
func play(t *mpitest.T, world *mpi.Comm, length time.Duration) {
	require.NoError(t, soak.Connect(world))
	rounds := uint64(0)
	half := func() {
		for start, over := time.Now(), false; !over; rounds++ {
			require.NoError(t, soak.Round(world, mpitest.Seed()<<32+rounds))
			var err error
			over, err = mpi.AllreduceOne(world, time.Since(start) > length/2, mpi.Or)
			require.NoError(t, err)
		}
	}
	// quietly calls f in each process, while no rank is in a round.
	quietly := func(f func()) {
		require.NoError(t, world.Barrier())
		if t.Backend.Processes || world.Rank() == 0 {
			f()
		}
		require.NoError(t, world.Barrier())
	}
	var before usage
	half()
	quietly(func() { before = measure() })
	half()
	quietly(func() {
		after := measure()
		for start := time.Now(); after.exceeds(before) && time.Since(start) < 10*time.Second; after = measure() {
			time.Sleep(10 * time.Millisecond) // Some goroutines take a moment to end.
		}
		require.False(t, after.exceeds(before), "growth in %d rounds, from %+v to %+v", rounds, before, after)
		t.Logf("%d rounds, from %+v to %+v", rounds, before, after)
	})
}

// usage is what a process holds. Memory is in KiB, and resident is zero outside Linux.
type usage struct{ goroutines, descriptors, heap, resident int }

func measure() usage {
	runtime.GC() // Pools take two collections to empty.
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/dev/fd")
	u := usage{goroutines: runtime.NumGoroutine(), descriptors: len(descriptors), heap: int(stats.HeapAlloc >> 10)}
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		var size int
		_, _ = fmt.Sscan(string(text), &size, &u.resident)
		u.resident *= os.Getpagesize() >> 10
	}
	return u
}

// exceeds allows for tables and rings that grow to their largest load.
func (u usage) exceeds(before usage) bool {
	const mib = 1 << 10
	return u.goroutines > before.goroutines || u.descriptors > before.descriptors ||
		u.heap > before.heap+before.heap/4+8*mib || u.resident > 2*before.resident+128*mib
}
