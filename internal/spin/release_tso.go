//go:build amd64 && !race

package spin

// StoreRelease stores v after all earlier reads and writes. A later read may
// overtake it.
//
// Every amd64 store has that order, and the compiler keeps memory operations
// in program order around a store. The atomic store would add a full fence.
func StoreRelease(p *uint32, v uint32) { *p = v }
