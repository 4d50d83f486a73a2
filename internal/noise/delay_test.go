package noise

import (
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDelayAddsUpTheThreads(t *testing.T) {
	delay, err := delayIn(fstest.MapFS{
		"7/schedstat": {Data: []byte("900 2000000 3\n")},
		"8/schedstat": {Data: []byte("5 1000000 1\n")},
	})
	require.NoError(t, err)
	assert.Equal(t, 3*time.Millisecond, delay)

	_, err = delayIn(fstest.MapFS{"7/stat": {}})
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = delayIn(fstest.MapFS{"7/schedstat": {Data: []byte("900\n")}})
	assert.ErrorContains(t, err, "7/schedstat")
}
