//go:build !linux

package spin

// Core returns zero where the system does not name the caller's core.
func Core() uint32 { return 0 }

// MoveToCore does nothing there.
func MoveToCore(int) bool { return false }
