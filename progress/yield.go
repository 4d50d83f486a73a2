package progress

import "github.com/gompi/gompi/internal/spin"

// YieldCore offers the caller's core to other threads, which [runtime.Gosched] does
// not. A rank may have more threads than cores, so a worker that polls in vain can
// hold up the garbage collector. A thread that computes keeps the core for milliseconds.
func YieldCore() { spin.YieldCore() }
