//go:build linux

package shm

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// trimAbove is how much ring data a device keeps however idle it is.
	trimAbove = 2 << 20
	// A ring's data area goes back to the system when it has been unused for one
	// to two trimPeriods: taking it again costs a fault per page.
	trimPeriod = time.Second
)

// trim frees the data areas of idle outbound rings, and reports whether it must
// be called again in trimPeriod.
func (d *device) trim(now time.Duration) bool {
	if (len(d.active)+len(d.dormant))*d.dataSize() <= trimAbove {
		return false
	}
	if now-d.trimmedAt >= trimPeriod {
		d.trimmedAt = now
		for _, conns := range [][]*conn{d.active, d.dormant} {
			for _, c := range conns {
				c.trim()
			}
		}
	}
	return true
}

// trim needs no handshake: an empty ring's data area is all the producer's.
func (c *conn) trim() {
	r := &c.out
	if r.at.bytes != c.lastBytes {
		c.lastBytes, c.trimmed = r.at.bytes, false
	} else if !c.trimmed && uint32(r.consumed.Load()>>32) == r.at.bytes {
		c.trimmed = true
		_ = unix.Madvise(r.data, unix.MADV_REMOVE) // Failing, it only keeps the memory.
	}
}
