//go:build linux

package shm

import (
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/quick"
)

// A long payload can reach the consumer by two routes. Cache to cache is twice as
// fast as through memory between cores that share a cache, and half as fast
// between others. A thread may move at any time, so every so often a payload
// takes the caches, and the consumer times one of its lines.
const (
	// longPayload is the least size for which the route matters.
	longPayload = 2 << 10
	timedEvery  = 32
	// sharedCacheTime is the longest that a line takes within one cache.
	sharedCacheTime = 75 * time.Nanosecond
)

// write stores a payload in the data area, and returns the flags of its slot.
func (r *ring) write(to, payload []byte) uint32 {
	if len(payload) >= longPayload {
		if r.long++; r.long%timedEvery == 0 {
			quick.Bulk(to, payload)
			return outside | timed
		}
		if r.distant.Load() != 0 {
			quick.Stream(to, payload)
			return outside
		}
	}
	quick.Bulk(to, payload)
	return outside
}

// crossingTime returns how long it takes to read a line that the producer has just
// written. It picks one that no prefetch has reached.
func (r *ring) crossingTime(payload []byte) time.Duration {
	before, start := proc.Now(), proc.Now()
	r.probed = payload[len(payload)/2]
	return proc.Now() - start - (start - before)
}

// judge chooses the route after a crossing. A slow one may have been interrupted,
// and a fast one lucky, so it takes several alike.
func (r *ring) judge(crossing time.Duration) {
	const enough = 4
	if crossing > sharedCacheTime {
		r.slow = min(r.slow+1, enough)
	} else {
		r.slow = max(r.slow-1, 0)
	}
	if distant := uint32(r.slow / enough); r.slow%enough == 0 && r.distant.Load() != distant {
		r.distant.Store(distant)
	}
}
