//go:build !linux

package spin

// Core returns zero where the system does not name the caller's core.
func Core() uint32 { return 0 }

// MoveToEmptier does nothing there.
func MoveToEmptier(uint32, func(uint32) int) bool { return false }
