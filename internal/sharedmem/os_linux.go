package sharedmem

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// newFile makes an empty file that can only grow.
func newFile(name string) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, fmt.Errorf("create shared memory: %w", err)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("seal shared memory: %w", err)
	}
	return fd, nil
}

// mapSegment maps new memory at the end of the heap's file.
func (h *Heap) mapSegment(size int) ([]byte, error) {
	fd, err := h.file()
	if err != nil {
		return nil, err
	}
	return extend(fd, h.mapped, size)
}

// discard gives whole pages back to the system. They read as zeros afterwards.
func discard(pages []byte) error { return unix.Madvise(pages, unix.MADV_REMOVE) }

// machineMemory returns how many bytes this process could ever have in memory.
func machineMemory() (uint64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, err
	}
	return cgroupMemory(os.DirFS("/"), uint64(info.Unit)*info.Totalram), nil
}

// cgroupMemory lowers limit to those of the process's control group and its
// ancestors, as far as they can be read.
func cgroupMemory(root fs.FS, limit uint64) uint64 {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		var file string
		switch controller {
		case "":
			file = "memory.max"
		case "memory": // Version 1.
			file = "memory.limit_in_bytes"
		default:
			continue
		}
		for dir := path.Join("/", group); ; dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, dir, file))
			if n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, n)
			}
			if dir == "/" {
				break
			}
		}
	}
	return limit
}
