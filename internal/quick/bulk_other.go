//go:build !amd64

package quick

// Bulk is [Copy] on processors where nothing is faster.
func Bulk(dst, src []byte) { Copy(dst, src) }
