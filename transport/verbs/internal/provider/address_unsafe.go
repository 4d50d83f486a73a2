package provider

import "unsafe"

// Address returns where b starts, as adapters are told it. The caller keeps b
// pinned for as long as the number is in use.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }
