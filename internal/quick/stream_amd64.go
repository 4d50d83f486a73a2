package quick

// Stream is [Copy] past the caches, to memory. dst starts on a cache line.
func Stream(dst, src []byte) { StreamAndFetch(dst, src, src) }

// StreamAndFetch is [Stream], which meanwhile asks for as many bytes from the start
// of next to be cached. Memory then reads and writes at the same time.
func StreamAndFetch(dst, src, next []byte) {
	whole := len(src) &^ 63
	copy(dst[whole:len(src)], src[whole:])
	if whole > 0 {
		streamLines(dst, src[:whole], next)
	}
}

// streamLines copies one or more whole cache lines with non-temporal stores, and
// orders them before later stores.
//
//go:noescape
func streamLines(dst, src, next []byte)
