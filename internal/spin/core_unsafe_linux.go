package spin

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Core returns the number of the core that the caller was just running on.
func Core() uint32 {
	var core uint32
	unix.RawSyscallNoError(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return core
}

// MoveToEmptier moves the caller from its core to the one with the least load among
// those that it may use, if that evens them out. Its affinity stays as it was.
func MoveToEmptier(own uint32, load func(core uint32) int) (moved bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, target unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	least := load(own) - 1
	for core, left := 0, allowed.Count(); left > 0; core++ {
		if !allowed.IsSet(core) {
			continue
		}
		if left--; load(uint32(core)) < least {
			least = load(uint32(core))
			target.Zero()
			target.Set(core)
		}
	}
	return target.Count() > 0 && unix.SchedSetaffinity(0, &target) == nil && unix.SchedSetaffinity(0, &allowed) == nil
}
