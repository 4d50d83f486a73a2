package mpitest

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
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
	before := countResources()
	var w watchdog
	bark := time.AfterFunc(patience, func() {
		// Not through t, whose output is lost if the process has to end.
		fmt.Fprintf(os.Stderr, "mpitest: %s hung for %v, with seed %d:\n%s\n", t.Name(), patience, Seed(), stacks())
		t.Fail()
		_ = w.world.Load().Abort(1) // The calls that hung report it.
	})
	defer bark.Stop()
	bite := time.AfterFunc(patience+patience/2, func() { panic("mpitest: " + t.Name() + " cannot be aborted") })
	defer bite.Stop()

	f(&w)
	if bark.Stop() && bite.Stop() && !t.Failed() {
		checkLeaks(t, before)
	}
}

func stacks() []byte {
	buf := make([]byte, 1<<20)
	return buf[:runtime.Stack(buf, true)]
}

// startRuntime makes the runtime start what it keeps for good: the goroutine that
// delivers signals, and the netpoller's descriptors.
func startRuntime() error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGQUIT)
	signal.Stop(signals)
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	return errors.Join(r.Close(), w.Close())
}

type resources struct{ goroutines, descriptors int }

func countResources() resources {
	r := resources{goroutines: runtime.NumGoroutine()}
	for fd := range uintptr(1024) { // The system hands out the lowest first.
		if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil {
			r.descriptors++
		}
	}
	return r
}

// checkLeaks allows goroutines that were told to end some time to do so.
func checkLeaks(t *testing.T, before resources) {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		after := countResources()
		if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors {
			return
		}
		if time.Since(start) > config.patience/8 {
			t.Errorf("the job found %+v and left %+v:\n%s", before, after, stacks())
			return
		}
	}
}
