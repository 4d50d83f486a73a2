package quick

// Piece bounds the bytes of one step that cannot be preempted, and with them the
// garbage collector's wait.
const Piece = 256 << 10

// CopyInPieces is [Bulk], but lets the goroutine be preempted.
func CopyInPieces(dst, src []byte) {
	for ; len(src) > Piece; dst, src = dst[Piece:], src[Piece:] {
		copyPiece(dst, src)
	}
	Bulk(dst, src)
}

// copyPiece is a call of its own because a function's entry is where the
// scheduler gets its turn.
//
//go:noinline
func copyPiece(dst, src []byte) { Bulk(dst, src[:Piece]) }
