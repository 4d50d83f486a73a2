//go:build linux

package verbs

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func mapBytes(t *testing.T, n int) []byte {
	mem, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(mem)) })
	return mem
}

func TestCollected(t *testing.T) {
	assert.True(t, collected(make([]byte, 1<<20)[1000:]))
	assert.False(t, collected(mapBytes(t, 1<<20)[1000:]))
}

func TestReusedAddressSendsNewBytes(t *testing.T) {
	const size = 1 << 20
	a, b := startPair(t)
	send := func(buf []byte, seed byte) {
		want := randomBytes(seed, len(buf))
		copy(buf, want)
		require.True(t, bytes.Equal(want, a.put(b, buf)), "stale bytes")
	}

	t.Run("Go", func(t *testing.T) {
		seen := map[uint64]bool{}
		for round := range byte(100) {
			buf := make([]byte, size)
			send(buf, round)
			if seen[provider.Address(buf)] {
				return
			}
			seen[provider.Address(buf)] = true
			if round%2 == 1 { // Only then can Go have the addresses back.
				a.memory.reclaim()
			}
			debug.FreeOSMemory()
		}
		t.Error("Go never reused an address")
	})
	t.Run("mapped", func(t *testing.T) {
		buf := mapBytes(t, size)
		send(buf, 1)
		require.NoError(t, unix.Madvise(buf, unix.MADV_DONTNEED))
		send(buf, 2)
	})
	t.Run("heap", func(t *testing.T) {
		for round := range byte(2) {
			buf, err := a.config.Heap.Alloc(size)
			require.NoError(t, err)
			send(buf, round)
			require.NoError(t, a.config.Heap.Free(buf))
		}
	})
}

func TestPartOfACachedRegion(t *testing.T) {
	a, b := startPair(t)
	whole := randomBytes(1, 64<<10)
	region := a.register(whole, 0)
	a.Deregister(region)

	part := whole[1001:30_002]
	assert.Equal(t, part, a.put(b, part))
	assert.Equal(t, region, a.register(part, 0), "the registration is reused")

	// A key for part of it covers no more.
	key, source := a.register(part, transport.Write).Key, make([]byte, len(part)+1)
	put := transport.Transfer{Op: transport.Write, Peer: 0, Local: source[1:], Region: b.register(source, 0), Remote: key}
	want := bytes.Clone(whole)
	clear(want[1001:30_002])
	require.NoError(t, b.transfer(put))
	assert.Equal(t, want, whole)
	put.Local = source
	require.ErrorIs(t, b.transfer(put), transport.ErrAccess)
	assert.Equal(t, want, whole)
}

func TestIdleSliceIsLetGo(t *testing.T) {
	a, b := startPair(t)
	buf := make([]byte, 64<<10)
	memory := weak.Make(&buf[0])
	a.put(b, buf)
	runtime.GC()
	require.NotNil(t, memory.Value(), "a cached slice is alive")

	for len(a.regions.slices.entries) > 0 {
		if !a.Poll(a) && a.Arm() {
			a.Sleep(0)
		}
	}
	runtime.GC()
	assert.Nil(t, memory.Value())
}

func TestHeapIsRegisteredOnce(t *testing.T) {
	a, _ := startPair(t)
	var regions [2]transport.Region
	for i := range regions {
		buf, err := a.config.Heap.Alloc(10_000)
		require.NoError(t, err)
		regions[i] = a.register(buf, 0)
		a.Deregister(regions[i])
		a.regions.sweep()
		a.regions.sweep()
	}
	assert.Equal(t, regions[0], regions[1])
	assert.Len(t, a.regions.segments.entries, 1)
}

func TestRegionOfAnotherDevice(t *testing.T) {
	nodes := startNodes(t, testBackend(t), 5)
	target, buf, got := nodes[4], randomBytes(1, 100), make([]byte, 100)
	put := transport.Transfer{
		Op: transport.Write, Peer: 4, Local: buf, Region: nodes[0].register(buf, 0), Remote: target.register(got, transport.Write).Key,
	}
	for _, n := range nodes[1:4] {
		n.register(make([]byte, 100), 0)
		require.ErrorIs(t, n.transfer(put), errForeignRegion)
		assert.Equal(t, buf, n.put(target, buf), "the connection lives on")
	}
	assert.Equal(t, make([]byte, 100), got)
	require.NoError(t, nodes[0].transfer(put))
	assert.Equal(t, buf, got)
}

func TestRendezvousAllocatesNothing(t *testing.T) {
	if racesync.Enabled {
		t.Skip("the race detector makes pools drop their items")
	}
	a, b := startPair(t)
	from, to := make([]byte, 20_000), make([]byte, 20_000)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		local, _ := a.Register(from, 0)
		remote, _ := b.Register(to, transport.Write)
		a.Post(transport.Transfer{Op: transport.Write, Peer: 1, Local: from, Region: local, Remote: remote.Key})
		for clear(a.finished); len(a.finished) == 0; {
			a.Poll(a)
		}
		a.Deregister(local)
		b.Deregister(remote)
	}))
	assert.Equal(t, map[uint64]error{0: nil}, a.finished)
}
