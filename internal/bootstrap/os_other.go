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

// Ranks never copy between processes here, and are not pinned.
func serverProcess(net.Conn) int { return 0 }
func admitSiblings(int)          {}
func allowedCPUs() *big.Int      { return firstCPUs() }
