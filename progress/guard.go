package progress

import (
	"fmt"
	"os"
	"runtime/debug"
)

// panicStatus is the exit status of a Go program that panics.
const panicStatus = 2

// Guard calls f, which is a user's code on a goroutine that the user does not
// own. If f panics or calls [runtime.Goexit], Guard fails the job, with the panic
// and its stack as the cause; if the rank has closed, it prints them. It reports whether
// f returned.
func (e *Engine) Guard(f func()) (returned bool) {
	defer func() {
		// Abort's error reaches the caller through every later call.
		if value := recover(); value != nil {
			text := fmt.Sprintf("panic: %v\n\n%s", value, debug.Stack())
			if _ = e.Abort(panicStatus, text); e.ExitCode() == 0 { // No job is left to fail.
				fmt.Fprintf(os.Stderr, "gompi: rank %d: after closing: %s", e.rank, text)
			}
		} else if !returned {
			_ = e.Abort(1, "runtime.Goexit was called")
		}
	}()
	f()
	return true
}
