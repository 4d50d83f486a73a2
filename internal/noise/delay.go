// Package noise tells how long a rank was kept from running, and by whom.
//
// The run-queue delay comes from /proc and needs no privilege. Who took the rank's
// cores is known only to a gompirun that watches the scheduler, which a rank asks
// over a socket. That keeps eBPF out of the programs that import this package.
package noise

import (
	"fmt"
	"io/fs"
	"os"
	"time"
)

// Delay returns how long this process's threads have been ready to run but waited
// for a core, in sum.
func Delay() (time.Duration, error) { return delayIn(os.DirFS("/proc/self/task")) }

func delayIn(tasks fs.FS) (total time.Duration, err error) {
	paths, _ := fs.Glob(tasks, "*/schedstat") // The pattern is sound.
	if len(paths) == 0 {
		return 0, fmt.Errorf("the system keeps no schedstat for threads: %w", fs.ErrNotExist)
	}
	for _, path := range paths {
		text, err := fs.ReadFile(tasks, path)
		if err != nil {
			continue // The thread has ended.
		}
		var ran, waited time.Duration
		if _, err := fmt.Sscan(string(text), &ran, &waited); err != nil {
			return 0, fmt.Errorf("reading %s: %w", path, err)
		}
		total += waited
	}
	return total, nil
}
