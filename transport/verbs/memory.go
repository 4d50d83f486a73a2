//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// memory registers with an adapter, within the process's limit on locked memory.
type memory struct {
	adapter   provider.Adapter
	maxRegion uint64
	// lockable is that limit in bytes. All of the process's devices share it.
	lockable int
	// reclaim drops registrations that are kept only for speed, and reports
	// whether there were any.
	reclaim func() bool
}

func newMemory(a provider.Adapter) *memory {
	return &memory{adapter: a, maxRegion: a.Attributes().MaxRegion, lockable: lockable()}
}

func lockable() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return math.MaxInt
	}
	return int(min(limit.Cur, math.MaxInt))
}

// A registration keeps its bytes alive and in place. If they were freed, the
// adapter would go on using the old pages, whatever came to lie at the address.
type registration struct {
	provider.Region
	bytes []byte
	pin   runtime.Pinner
}

func (m *memory) register(r *registration, buf []byte, access provider.Access) (err error) {
	if uint64(len(buf)) > m.maxRegion {
		return fmt.Errorf("register %s: the adapter takes at most %d bytes", size(len(buf)), m.maxRegion)
	}
	r.pin.Pin(&buf[0])
	r.Region, err = m.adapter.Register(provider.Address(buf), uint64(len(buf)), access)
	if errors.Is(err, unix.ENOMEM) && m.reclaim() {
		r.Region, err = m.adapter.Register(provider.Address(buf), uint64(len(buf)), access)
	}
	if err != nil {
		r.pin.Unpin()
		return m.explain(fmt.Errorf("register %s: %w", size(len(buf)), err))
	}
	r.bytes = buf
	return nil
}

func (m *memory) deregister(r *registration) {
	// EIO means that the device is gone, and all its keys with it. Otherwise a
	// peer could still write to memory that the caller is about to reuse.
	if err := m.adapter.Deregister(r.Region); err != nil && !errors.Is(err, unix.EIO) {
		panic(fmt.Sprintf("verbs: cannot revoke a memory key: %v", err))
	}
	r.pin.Unpin()
	r.bytes = nil
}

// segment describes part of the registered bytes to the adapter.
func (r *registration) segment(part []byte) provider.Segment {
	return provider.Segment{Addr: provider.Address(part), Length: uint32(len(part)), Lkey: r.LocalKey}
}

// contains reports whether buf lies within the registered bytes.
func (r *registration) contains(buf []byte) bool {
	offset := provider.Address(buf) - provider.Address(r.bytes)
	return len(buf) <= len(r.bytes) && offset <= uint64(len(r.bytes)-len(buf))
}

func (m *memory) explain(err error) error { return explainLimit(err, m.lockable) }

// explainLimit adds the remedy to an error that the limit may have caused. The
// kernel answers EPERM when the limit is zero.
func explainLimit(err error, lockable int) error {
	if lockable == math.MaxInt || !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) {
		return err
	}
	return fmt.Errorf("%w; raise ulimit -l (now %s)", err, size(lockable))
}

// A size prints a number of bytes, rounded up.
type size int

func (s size) String() string {
	if s >= 1<<20 && s%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", s>>20)
	}
	return fmt.Sprintf("%d KiB", (s+1023)>>10)
}
