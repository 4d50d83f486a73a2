//go:build !linux

package tcp

func tuneLoopback(int) {}
