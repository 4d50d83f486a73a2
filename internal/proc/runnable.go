package proc

import (
	"runtime/metrics"
	"sync"
)

var census = struct {
	sync.Mutex
	runnable [1]metrics.Sample
}{runnable: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}

// OthersRunnable reports whether goroutines seem to wait for a processor. It takes the
// scheduler's lock, so it is for callers with time to spare. Of several, one asks.
func OthersRunnable() bool {
	if !census.TryLock() {
		return false
	}
	defer census.Unlock()
	metrics.Read(census.runnable[:])
	return census.runnable[0].Value.Uint64() > 0
}
