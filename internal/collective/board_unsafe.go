package collective

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// A notice is one rank's part in one step. Its rank alone writes all but sleepers.
type notice struct {
	_ structs.HostLayout
	// step is stored last, which publishes the rest and the payload.
	step atomic.Uint64
	// sleepers has the bit of each rank that waits for a message once step is stored.
	sleepers atomic.Uint64
	// length and signature are the call's. The signature is zero if the call failed.
	length    uint64
	signature uint32
	core      uint32
	inline    [96]byte
}

// A lobby starts a board's memory.
type lobby struct {
	_ structs.HostLayout
	// left counts the ranks that will never touch the board again.
	left atomic.Int32
	_    [noticeSize - 4]byte
}

// noticeSize is two cache lines, which processors fetch together.
const noticeSize = 128

var (
	_ [noticeSize]byte = [unsafe.Sizeof(notice{})]byte{}
	_ [noticeSize]byte = [unsafe.Sizeof(lobby{})]byte{}
)

// overlay returns the first n values of type T in mem, and the rest of it.
func overlay[T lobby | notice](mem []byte, n int) ([]T, []byte) {
	rest := mem[n*noticeSize:]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(mem))), n), rest
}

// toLine returns how many bytes of buf lie before a cache line starts.
func toLine(buf []byte) int {
	return min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(buf)))%cacheLine), len(buf))
}
