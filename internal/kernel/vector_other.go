//go:build !amd64

package kernel

import "unsafe"

var hasVectors = false

func runLoop(int, unsafe.Pointer, unsafe.Pointer, unsafe.Pointer, uintptr) {
	panic("kernel: no vector loops on this processor")
}
