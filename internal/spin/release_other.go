//go:build !amd64 || race

package spin

import "sync/atomic"

// StoreRelease stores v after all earlier reads and writes.
func StoreRelease(p *uint32, v uint32) { atomic.StoreUint32(p, v) }
