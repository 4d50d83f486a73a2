package progress_test

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/progress"
)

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
