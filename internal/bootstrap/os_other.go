//go:build !linux

package bootstrap

import (
	"math/big"
	"net"
	"time"
)

const controlNetwork = "tcp"

func controlAddress() string { return loopback + ":0" }

// limitRetransmission leaves that to the system.
func limitRetransmission(net.Conn, time.Duration) {}

// PeerProcess returns zero, since a TCP connection names no process.
func PeerProcess(net.Conn) int { return 0 }

// Ranks never copy between processes here, and are not pinned.
func admitSiblings(int)     {}
func allowedCPUs() *big.Int { return firstCPUs() }
