package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// unansweredFor returns how long the peer's host has been silent, if it has been
// asked several times in vain, and otherwise zero.
func (s socket) unansweredFor() time.Duration {
	info, err := unix.GetsockoptTCPInfo(int(s), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || max(info.Retransmits, info.Probes) < 2 {
		return 0
	}
	return time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
}

func (s socket) retransmits() int64 {
	info, err := unix.GetsockoptTCPInfo(int(s), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return int64(info.Total_retrans)
}
