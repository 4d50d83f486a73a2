package sharedmem

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

func newFile(string) (int, error) {
	return -1, fmt.Errorf("create shared memory: %w", errors.ErrUnsupported)
}

// mapSegment maps new memory that is private to the process.
func (h *Heap) mapSegment(size int) ([]byte, error) {
	mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", size, err)
	}
	return mem, nil
}

// discard gives whole pages back to the system, by mapping fresh ones over
// them. They read as zeros afterwards.
func discard(pages []byte) error {
	_, err := unix.MmapPtr(-1, 0, pointer(pages), uintptr(len(pages)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
	return err
}

// machineMemory returns how many bytes this process could ever have in memory.
func machineMemory() (uint64, error) { return unix.SysctlUint64("hw.memsize") }
