package progress

import (
	"fmt"
	"runtime/debug"
)

// panicStatus is the exit status of a Go program that panics.
const panicStatus = 2

// Guard calls f, which is a user's code on a goroutine that the user does not
// own. If f panics or calls [runtime.Goexit], Guard fails the job, with the panic
// and its stack as the cause. It reports whether f returned.
func (e *Engine) Guard(f func()) (returned bool) {
	defer func() {
		// Abort's error reaches the caller through every later call.
		if value := recover(); value != nil {
			_ = e.Abort(panicStatus, fmt.Sprintf("panic: %v\n\n%s", value, debug.Stack()))
		} else if !returned {
			_ = e.Abort(1, "runtime.Goexit was called")
		}
	}()
	f()
	return true
}
