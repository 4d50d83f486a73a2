package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var hasVectors = cpu.X86.HasAVX2

//go:noescape
func runLoop(loop int, dst, a, b unsafe.Pointer, bytes uintptr)
