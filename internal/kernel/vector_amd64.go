package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/gompi/gompi/internal/quick"
)

var (
	hasVectors = cpu.X86.HasAVX2
	// hasWide leaves out the first processors with AVX-512, whose clocks it slows.
	hasWide = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VBMI2 //nolint:unused // Assembly reads it.
)

// pieceSize bounds the bytes of one call of assembly, which cannot be preempted.
const pieceSize = quick.Piece //nolint:unused // Assembly reads it.

// runLoop hands anything longer to inPieces, which spares short calls a frame.
//
//go:noescape
func runLoop(loop int, dst, a, b unsafe.Pointer, bytes uintptr)

//nolint:unused // Assembly jumps to it.
func inPieces(loop int, dst, a, b unsafe.Pointer, bytes uintptr) {
	for at := uintptr(0); at < bytes; at += pieceSize {
		runPiece(loop, unsafe.Add(dst, at), unsafe.Add(a, at), unsafe.Add(b, at), min(bytes-at, pieceSize))
	}
}

// runPiece is a call of its own because a function's entry is where the scheduler
// gets its turn.
//
//go:noinline
//nolint:unused // See above.
func runPiece(loop int, dst, a, b unsafe.Pointer, bytes uintptr) { runLoop(loop, dst, a, b, bytes) }
