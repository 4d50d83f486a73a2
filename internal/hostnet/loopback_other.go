//go:build !linux

package hostnet

import "syscall"

func tuneLoopback(_, _ string, _ syscall.RawConn) error { return nil }
