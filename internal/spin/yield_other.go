//go:build !linux

package spin

import "runtime"

// YieldCore offers the processor to others. Without sched_yield, only other
// goroutines can take it.
func YieldCore() { runtime.Gosched() }
