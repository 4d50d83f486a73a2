//go:build !linux

package tcp

import "time"

// unansweredFor leaves a silent host to the system's own limits.
func (socket) unansweredFor() time.Duration { return 0 }

func (socket) retransmits() int64 { return 0 }
