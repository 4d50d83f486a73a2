package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

// A T is one rank's view of its test, for packages assert and require. Unlike a
// [testing.T], any goroutine may use all of it.
type T struct {
	Backend Backend

	t     *testing.T
	world *mpi.Comm
	// dir holds a file for each event that has been announced.
	dir string
}

// Errorf fails the test and lets the rank go on.
func (t *T) Errorf(format string, args ...any) {
	t.t.Errorf("rank %d, seed %d: %s", t.world.Rank(), Seed(), fmt.Sprintf(format, args...))
}

// Logf adds a line to the test's log, also from a rank that is a process.
func (t *T) Logf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); t.Backend.Processes {
		fmt.Println(logged + line)
	} else {
		t.t.Log(line)
	}
}

// FailNow aborts the job, so that no rank waits, and ends the calling goroutine.
func (t *T) FailNow() {
	t.t.Fail()
	_ = t.world.Abort(1) // The other ranks' calls report it.
	runtime.Goexit()
}

// Parallel calls f(0) to f(n-1), each on its own goroutine, and waits for all.
func (t *T) Parallel(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// Announce tells all ranks of an event, without using package mpi.
func (t *T) Announce(event string) {
	require.NoError(t, os.WriteFile(filepath.Join(t.dir, event), nil, 0o600))
}

// Announced reports whether some rank has announced the event.
func (t *T) Announced(event string) bool {
	_, err := os.Stat(filepath.Join(t.dir, event))
	return err == nil
}

// Await sleeps until the event is announced, and makes no progress meanwhile.
func (t *T) Await(event string) {
	for !t.Announced(event) {
		require.NoError(t, t.world.Context().Err(), "while waiting for %q", event)
		time.Sleep(200 * time.Microsecond)
	}
}
