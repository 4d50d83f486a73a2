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

// MoveToCore moves the caller to the nth of the cores that it may use, counting round
// from zero, unless it is there. Its affinity stays as it was.
func MoveToCore(n int) (moved bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, target unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	core := -1
	for n %= allowed.Count(); n >= 0; {
		if core++; allowed.IsSet(core) {
			n--
		}
	}
	target.Set(core)
	return uint32(core) != Core() && unix.SchedSetaffinity(0, &target) == nil && unix.SchedSetaffinity(0, &allowed) == nil
}
