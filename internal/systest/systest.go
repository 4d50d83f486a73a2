// Package systest is for tests' dealings with the system: what they need of the
// machine, and what they leave in the process.
package systest

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Need skips the test if missing says that the machine cannot run it. With CI=true,
// the test fails instead.
func Need(t testing.TB, missing error) {
	t.Helper()
	switch {
	case missing == nil:
	case os.Getenv("CI") == "true":
		t.Fatal(missing)
	default:
		t.Skip(missing)
	}
}

// StartRuntime makes the runtime start what it keeps for good, and what would
// otherwise look like a leak: the goroutine that delivers signals, and the
// netpoller's descriptors.
func StartRuntime() error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGQUIT)
	signal.Stop(signals)
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	return errors.Join(r.Close(), w.Close())
}

// Resources counts what the process holds.
type Resources struct{ goroutines, descriptors int }

// Count returns what it holds now.
func Count() Resources {
	r := Resources{goroutines: runtime.NumGoroutine()}
	for fd := range uintptr(1024) { // The system hands out the lowest first.
		if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil {
			r.descriptors++
		}
	}
	return r
}

// CheckLeaks fails the test unless the process soon holds no more than it did before.
// Goroutines that were told to end get patience to do so.
func CheckLeaks(t testing.TB, before Resources, patience time.Duration) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		after := Count()
		if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors {
			return
		}
		if time.Since(start) > patience {
			t.Errorf("the test found %+v and left %+v:\n%s", before, after, Stacks())
			return
		}
	}
}

// Stacks returns those of all goroutines.
func Stacks() []byte {
	buf := make([]byte, 1<<20)
	return buf[:runtime.Stack(buf, true)]
}
