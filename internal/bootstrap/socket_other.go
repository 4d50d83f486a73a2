//go:build !linux

package bootstrap

import "net"

const controlNetwork = "tcp"

func controlAddress() string { return "127.0.0.1:0" }

// admitSiblings has nothing to do where ranks never copy between processes.
func admitSiblings(net.Conn) {}
