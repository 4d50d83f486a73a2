// Package quick copies payloads.
package quick

// Copy copies src into dst, which is long enough. One word, the commonest small
// payload, moves without a call.
func Copy(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copy(dst, src)
	}
}
