// Package sharedmem provides memory that other processes on the host can map.
//
// It lives in anonymous files, which peers receive as descriptors. With no
// names, nothing outlives its processes and the size of /dev/shm is of no
// account. The files cannot shrink, so no peer can make a mapping fault.
//
// Only Linux has such files. Elsewhere [Create] and [Heap.File] fail with
// [errors.ErrUnsupported], and a [Heap] is private to its process.
package sharedmem

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Create makes a zeroed file of size bytes and maps it. The name shows only in
// /proc. The caller owns both the descriptor, which closes on exec, and the
// mapping; either may outlive the other.
func Create(name string, size int) (fd int, mem []byte, err error) {
	if fd, err = newFile(name); err != nil {
		return -1, nil, err
	}
	if mem, err = extend(fd, 0, size); err != nil {
		unix.Close(fd)
		return -1, nil, err
	}
	return fd, mem, nil
}

// Map maps size bytes of a file from offset, which is a multiple of the page
// size. The range may come from a peer: it must lie inside the file.
func Map(fd int, offset int64, size int) ([]byte, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, fmt.Errorf("map shared memory: %w", err)
	}
	if offset < 0 || size <= 0 || int64(size) > stat.Size-offset {
		return nil, fmt.Errorf("map shared memory: %d bytes at offset %d are not a range of its %d bytes", size, offset, stat.Size)
	}
	mem, err := unix.Mmap(fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes of shared memory at offset %d: %w", size, offset, err)
	}
	return mem, nil
}

// Unmap releases a whole mapping from [Create] or [Map].
func Unmap(mem []byte) error {
	if err := unix.Munmap(mem); err != nil {
		return fmt.Errorf("unmap shared memory: %w", err)
	}
	return nil
}

// extend makes a file end size bytes after offset, and maps those bytes.
func extend(fd int, offset int64, size int) ([]byte, error) {
	if err := unix.Ftruncate(fd, offset+int64(size)); err != nil {
		return nil, fmt.Errorf("extend shared memory by %d bytes: %w", size, err)
	}
	return Map(fd, offset, size)
}
