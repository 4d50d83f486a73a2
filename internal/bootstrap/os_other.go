//go:build !linux

package bootstrap

import (
	"math/big"
	"net"
)

const controlNetwork = "tcp"

func controlAddress() string { return loopback + ":0" }

// Ranks never copy between processes here, and are not pinned.
func serverProcess(net.Conn) int { return 0 }
func admitSiblings(int)          {}
func allowedCPUs() *big.Int      { return firstCPUs() }
