package main

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// hostEpoch returns the instant at which CLOCK_MONOTONIC read zero. The time
// since then is comparable between the processes of one host, and is cheaper
// to read than that clock, which takes a system call.
func hostEpoch() (time.Time, error) {
	var epoch time.Time
	// Keep the reading that was bracketed most tightly.
	tightest := time.Duration(math.MaxInt64)
	for range 32 {
		var now unix.Timespec
		before := time.Now()
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
			return time.Time{}, fmt.Errorf("read CLOCK_MONOTONIC: %w", err)
		}
		if width := time.Since(before); width < tightest {
			tightest, epoch = width, before.Add(width/2-time.Duration(now.Nano()))
		}
	}
	return epoch, nil
}
