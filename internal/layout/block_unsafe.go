package layout

import "unsafe"

// blockOf is block for units of type U, once the bounds are checked.
func blockOf[U any](dst, src []byte, inner, outer loop) {
	to, from := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	for j := range outer.count {
		d, s := j*outer.dst, j*outer.src
		for range inner.count {
			*(*U)(unsafe.Add(to, d)) = *(*U)(unsafe.Add(from, s))
			d, s = d+inner.dst, s+inner.src
		}
	}
}
