//go:build linux

package shm

import (
	"time"

	"github.com/gompi/gompi/internal/quick"
)

// A long payload can reach the consumer by two routes. Cache to cache is the
// faster between cores that share one. Between others it can be several times
// slower than going through memory, and a thread may move at any time. So every
// so often a payload takes the caches and the consumer times it.
const (
	// longPayload is the least size for which the route matters.
	longPayload = 2 << 10
	timedEvery  = 32
	// memoryRate, in bytes per nanosecond, is what the route through memory can
	// be counted on for.
	memoryRate = 8
)

// write stores a payload in the data area, and returns the flags of its slot.
func (r *ring) write(to, payload []byte) uint32 {
	if len(payload) >= longPayload {
		if r.long++; r.long%timedEvery == 0 {
			copy(to, payload)
			return outside | timed
		}
		if r.distant.Load() != 0 {
			quick.Stream(to, payload)
			return outside
		}
	}
	copy(to, payload)
	return outside
}

// judge takes the time in which the consumer got through a timed payload. One
// slow reading may be an interruption, so it takes two to leave the caches.
func (r *ring) judge(size int, took time.Duration) {
	slow := int(took)*memoryRate > size
	var distant uint32
	if slow && r.slow {
		distant = 1
	}
	if r.slow = slow; r.distant.Load() != distant {
		r.distant.Store(distant)
	}
}
