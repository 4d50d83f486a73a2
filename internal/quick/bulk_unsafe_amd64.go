package quick

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/gompi/gompi/internal/racesync"
)

// Bulk is [Copy] for a destination that other cores may have cached. The string
// instruction overwrites whole lines without first fetching them, which the runtime's
// copy does only on some processors.
func Bulk(dst, src []byte) {
	const least, page, line = 2 << 10, 4 << 10, 64
	if len(src) >= least && cpu.X86.HasERMS && !racesync.Enabled {
		// It runs forwards, and crawls if its stores seem to lie just ahead of its loads.
		ahead := uintptr(unsafe.Pointer(&dst[0])) - uintptr(unsafe.Pointer(&src[0]))
		if ahead >= uintptr(len(src)) && (ahead-1)%page >= line-1 {
			moveString(dst[:len(src)], src)
			return
		}
	}
	Copy(dst, src)
}

//go:noescape
func moveString(dst, src []byte)
