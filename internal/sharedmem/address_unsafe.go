package sharedmem

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// OffsetOf returns how far into the segment b starts. If b starts elsewhere,
// the result is negative or at least the segment's length.
func (s Segment) OffsetOf(b []byte) int {
	return int(uintptr(pointer(b)) - uintptr(pointer(s.Bytes)))
}

// copyOnWrite replaces shared pages by a private mapping of the same part of their file,
// and then makes the system copy each. No store of this process is lost meanwhile.
func copyOnWrite(pages []byte, fd int, offset int64) error {
	_, err := unix.MmapPtr(fd, offset, pointer(pages), uintptr(len(pages)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	for ; err == nil && len(pages) > 0; pages = pages[os.Getpagesize():] {
		atomic.AddUint32((*uint32)(pointer(pages)), 0)
	}
	return err
}
