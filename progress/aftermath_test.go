package progress_test

import (
	"io"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

// Rank 0 stands for a peer that has not heard of the failure.
func TestMappedMemoryComesBackAfterFailure(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a second mapping of the heap")
	}
	for name, option := range map[string]progress.Option{"inproc": progress.WithDevices(1), "shm": progress.WithTransports("shm")} {
		t.Run(name, func(t *testing.T) {
			engines, err := progress.InProcess(2, option)
			require.NoError(t, err)
			peer, _ := engines[0].Open(0, 0)
			owner := engines[1]
			var own, mapped [][]byte
			var memories []*progress.Memory
			for i, size := range []int{100, 100, 100_000, 100_000} { // The first two share a page.
				buf, err := owner.Alloc(size)
				require.NoError(t, err)
				m, err := owner.Register(mpitest.Fill(buf, i), everyAccess)
				require.NoError(t, err)
				theirs, err := peer.Map(1, m.Key())
				require.NoError(t, err)
				own, mapped, memories = append(own, buf), append(mapped, theirs), append(memories, m)
			}
			reuse := func(i int) {
				require.NoError(t, mpitest.CheckPayload(own[i], len(own[i]), i))
				mpitest.Fill(own[i], 10+i)
				require.NoError(t, mpitest.CheckPayload(mapped[i], len(own[i]), i))
				clear(mapped[i])
			}

			require.ErrorIs(t, owner.Abort(1, "for a test"), progress.ErrFailed)
			for _, i := range []int{0, 2} {
				require.NoError(t, memories[i].Deregister())
				reuse(i)
			}
			require.ErrorIs(t, owner.Close(), progress.ErrFailed)
			reuse(1)
			reuse(3)
			for i, buf := range own {
				require.NoError(t, mpitest.CheckPayload(buf, len(buf), 10+i))
			}
			require.ErrorIs(t, engines[0].Close(), progress.ErrFailed)
		})
	}
}

func TestPanicAfterClosingIsPrinted(t *testing.T) {
	engines, err := progress.InProcess(1)
	require.NoError(t, err)
	require.NoError(t, engines[0].Close())
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = w
	require.False(t, engines[0].Guard(func() { panic("too late") }))
	require.NoError(t, w.Close())
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	require.Contains(t, string(text), "rank 0: after closing: panic: too late")
}
