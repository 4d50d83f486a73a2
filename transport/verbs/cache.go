//go:build linux

package verbs

import (
	"runtime"
	"slices"
)

// maxEntries keeps a search of the cache far cheaper than a transfer.
const maxEntries = 128

// A cache keeps regions registered between uses, within a limit in bytes. When
// it is full, the idle region that was used longest ago makes way.
type cache struct {
	limit int
	drop  func(*region)

	entries      []*region
	bytes        int
	clock, swept uint64
}

func (c *cache) find(buf []byte) *region {
	for _, r := range c.entries {
		if r.contains(buf) {
			return r
		}
	}
	return nil
}

// makeRoom reports whether n more bytes fit, after dropping what it must.
func (c *cache) makeRoom(n int) bool {
	if n > c.limit {
		return false
	}
	for n > c.limit-c.bytes || len(c.entries) == maxEntries {
		var oldest *region
		for _, r := range c.entries {
			if r.users == 0 && (oldest == nil || r.lastUse < oldest.lastUse) {
				oldest = r
			}
		}
		if oldest == nil {
			return false
		}
		c.dropUpTo(oldest.lastUse)
	}
	return true
}

func (c *cache) add(r *region) {
	r.cache = c
	c.entries = append(c.entries, r)
	c.bytes += len(r.bytes)
}

func (c *cache) touch(r *region) {
	c.clock++
	r.lastUse = c.clock
}

// sweep drops the regions that have been idle since the last sweep.
func (c *cache) sweep() {
	c.dropUpTo(c.swept)
	c.swept = c.clock
}

func (c *cache) dropIdle() int { return c.dropUpTo(c.clock) }

// dropUpTo drops the idle regions last used by that time, and counts them.
func (c *cache) dropUpTo(clock uint64) int {
	before := len(c.entries)
	c.entries = slices.DeleteFunc(c.entries, func(r *region) bool {
		if r.users > 0 || r.lastUse > clock {
			return false
		}
		r.cache = nil
		c.bytes -= len(r.bytes)
		c.drop(r)
		return true
	})
	return before - len(c.entries)
}

// collected reports whether buf is Go's own memory, which keeps its pages for
// as long as it is referred to. A program can unmap any other memory, and map
// new pages at the same address, behind a cache's back.
func collected(buf []byte) (yes bool) {
	// The runtime has no other public way to say: it refuses to attach a
	// cleanup to memory that is not its own.
	defer func() { yes = recover() == nil }()
	runtime.AddCleanup(&buf[0], func(struct{}) {}, struct{}{}).Stop()
	return
}
