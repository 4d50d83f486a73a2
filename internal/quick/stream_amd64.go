package quick

// Stream is [Copy] past the caches, to memory. dst starts on a cache line.
func Stream(dst, src []byte) {
	whole := len(src) &^ 63
	copy(dst[whole:len(src)], src[whole:])
	if whole > 0 {
		streamLines(dst, src[:whole])
	}
}

// streamLines copies one or more whole cache lines with non-temporal stores, and
// orders them before later stores.
//
//go:noescape
func streamLines(dst, src []byte)
