package spin

import "golang.org/x/sys/unix"

// YieldCore offers the processor to another thread or process.
func YieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
