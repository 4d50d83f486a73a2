package mpitest

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/systest"
)

// Guard calls f. It dumps all goroutines if f hangs, and fails the test if f leaves
// a goroutine or a descriptor behind.
func Guard(t *testing.T, f func()) {
	guard(t, config.patience, func(*watchdog) { f() })
}

// A watchdog ends a job that hangs.
type watchdog struct{ world atomic.Pointer[mpi.Comm] }

// watch gives w the means to abort the job, so that later tests can run.
func (w *watchdog) watch(world *mpi.Comm) { w.world.Store(world) }

func guard(t *testing.T, patience time.Duration, f func(*watchdog)) {
	before := systest.Count()
	var w watchdog
	bark := time.AfterFunc(patience, func() {
		// Not through t, whose output is lost if the process has to end.
		fmt.Fprintf(os.Stderr, "mpitest: %s hung for %v, with seed %d:\n%s\n", t.Name(), patience, Seed(), systest.Stacks())
		t.Fail()
		_ = w.world.Load().Abort(1) // The calls that hung report it.
	})
	defer bark.Stop()
	bite := time.AfterFunc(patience+patience/2, func() { panic("mpitest: " + t.Name() + " cannot be aborted") })
	defer bite.Stop()

	f(&w)
	if bark.Stop() && bite.Stop() && !t.Failed() {
		systest.CheckLeaks(t, before, config.patience/8)
	}
}
