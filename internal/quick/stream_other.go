//go:build !amd64

package quick

// Stream is [Copy] on processors where it has no way past the caches.
func Stream(dst, src []byte) { copy(dst, src) }

// StreamAndFetch is [Stream] there too.
func StreamAndFetch(dst, src, _ []byte) { copy(dst, src) }
