//go:build linux

package shm

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ringHeadSize = int(unsafe.Sizeof(ringHead{}))
	boardSize    = int(unsafe.Sizeof(board{}))
)

// Layout drift fails compilation.
var (
	_ [line]byte = [unsafe.Sizeof(slot{})]byte{}
	_ [line]byte = [unsafe.Sizeof(key{})]byte{}
	_ [4096]byte = [unsafe.Offsetof(ringHead{}.slots)]byte{}
)

// overlay views the start of mem, which is aligned, as a T without pointers.
func overlay[T ringHead | board](mem []byte) *T {
	var p *T
	return (*T)(unsafe.Pointer(unsafe.SliceData(mem[:unsafe.Sizeof(*p)])))
}

// addressOf is meaningful while buf is kept alive: the heap does not move.
func addressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))) }

// crossCopy is process_vm_readv or process_vm_writev. It keeps the processor,
// so local must be small.
func crossCopy(call uintptr, pid int, local []byte, remote uint64) (int, unix.Errno) {
	here := unix.Iovec{Base: unsafe.SliceData(local)}
	here.SetLen(len(local))
	there := unix.RemoteIovec{Base: uintptr(remote), Len: len(local)}
	n, _, errno := unix.RawSyscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	return int(n), errno
}
