package mpi

import "unsafe"

func sizeOf[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

// bytesOf views buf as bytes. T must hold no pointers.
func bytesOf[T any](buf []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buf))), len(buf)*sizeOf[T]())
}

// view returns n elements in the memory of buf, which is large enough and
// aligned for them. Neither type may hold pointers.
func view[T, From any](buf []From, n int) []T {
	if len(bytesOf(buf)[:n*sizeOf[T]()]) == 0 {
		return make([]T, n)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(buf))), n)
}

// One returns the value at p as a buffer of one element.
func One[T any](p *T) []T {
	if p == nil {
		return nil
	}
	return unsafe.Slice(p, 1)
}

// overlap reports whether a and b share memory, and same whether they are equal.
func overlap[T any](a, b []T) (shared, same bool) {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	m, n := uintptr(len(a)*sizeOf[T]()), uintptr(len(b)*sizeOf[T]())
	return m > 0 && n > 0 && x < y+n && y < x+m, x == y && m == n
}
