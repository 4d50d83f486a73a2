package sharedmem

import (
	"math"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestCreateAndMap(t *testing.T) {
	page := os.Getpagesize()
	fd, mem, err := Create("test", 3*page)
	require.NoError(t, err)
	defer unix.Close(fd)

	view, err := Map(fd, int64(page), 2*page)
	require.NoError(t, err)
	mem[page+1] = 7
	assert.Equal(t, []byte{0, 7, 0}, view[:3])
	assert.NoError(t, Unmap(view))
	assert.NoError(t, Unmap(mem))
	assert.Error(t, Unmap(mem))

	assert.ErrorIs(t, unix.Ftruncate(fd, 0), unix.EPERM)
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	require.NoError(t, err)
	assert.Equal(t, unix.FD_CLOEXEC, flags)

	for _, r := range [][2]int{{0, 3*page + 1}, {3 * page, 1}, {-page, page}, {0, 0}, {0, -1}, {page, math.MaxInt}, {math.MaxInt, page}} {
		_, err := Map(fd, int64(r[0]), r[1])
		assert.ErrorContains(t, err, "not a range", "%v", r)
	}
	_, _, err = Create("test", -1)
	assert.Error(t, err)
}

func TestPeerSeesLaterSegments(t *testing.T) {
	h := newHeap(t)
	fd, err := h.File()
	require.NoError(t, err)
	for i, n := range []int{100, 100, minSegment + 1, 4 * minSegment} {
		b := fill(alloc(t, h, n), byte(i+1))
		s, _ := h.Find(b)
		view, err := Map(fd, s.Offset, len(s.Bytes))
		require.NoError(t, err)
		assert.True(t, filled(view[s.OffsetOf(b):][:n], byte(i+1)))
		assert.NoError(t, Unmap(view))
	}
}

func TestPagesGoBack(t *testing.T) {
	const size, slack = 16 << 20, 4 << 20 // The system may use huge pages.
	h := newHeap(t)
	own, err := h.File()
	require.NoError(t, err)
	fd, err := unix.Dup(own)
	require.NoError(t, err)
	defer unix.Close(fd)
	resident := func() int64 {
		var stat unix.Stat_t
		require.NoError(t, unix.Fstat(fd, &stat))
		return stat.Blocks * 512
	}

	b := alloc(t, h, size)
	assert.InDelta(t, 0, resident(), slack, "before use")
	fill(b, 1)
	assert.InDelta(t, size, resident(), slack)
	require.NoError(t, h.Free(b))
	assert.InDelta(t, 0, resident(), slack, "after Free")

	b = fill(alloc(t, h, size), 1)
	s, _ := h.Find(b)
	h.Pin(s)
	require.NoError(t, h.Free(b))
	b = alloc(t, h, size)
	assert.InDelta(t, size, resident(), slack, "while pinned")
	assert.True(t, filled(b, 0))

	require.NoError(t, h.Free(b))
	require.NoError(t, h.Close())
	assert.Zero(t, resident(), "after Close")
}

func TestCgroupMemory(t *testing.T) {
	const machine = 1000
	root := fstest.MapFS{
		"sys/fs/cgroup/memory.max":                       {Data: []byte("2000\n")},
		"sys/fs/cgroup/job/memory.max":                   {Data: []byte("300\n")},
		"sys/fs/cgroup/job/step/memory.max":              {Data: []byte("max\n")},
		"sys/fs/cgroup/memory/job/memory.limit_in_bytes": {Data: []byte("400\n")},
	}
	assert.EqualValues(t, machine, cgroupMemory(root, machine))
	for groups, want := range map[string]uint64{
		"0::/\n":                           machine,
		"0::/job/step\n":                   300,
		"3:cpu:/job\n2:memory:/job/step\n": 400,
		"0::/../..\nnonsense":              machine,
	} {
		root["proc/self/cgroup"] = &fstest.MapFile{Data: []byte(groups)}
		assert.Equal(t, want, cgroupMemory(root, machine), groups)
	}
}

func TestUnsharedPagesKeepBothSidesApart(t *testing.T) {
	h := NewHeap()
	defer h.Close()
	small, err := h.Alloc(8)
	require.NoError(t, err)
	neighbour, err := h.Alloc(8)
	require.NoError(t, err)
	large, err := h.Alloc(3*os.Getpagesize() + 1)
	require.NoError(t, err)
	for _, b := range [][]byte{small, neighbour, large} {
		last, peer := len(b)-1, h.Alias(b)
		require.NoError(t, h.Unshare(b))
		b[0], peer[last] = 1, 2
		require.Equal(t, []byte{1, 0, 0, 2}, []byte{b[0], b[last], peer[0], peer[last]})
	}
	require.EqualValues(t, 1, small[0], "after its page was unshared again")
	require.Nil(t, h.Alias(make([]byte, 1)))
}
