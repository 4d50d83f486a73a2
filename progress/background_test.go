package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestGauge(t *testing.T) {
	const us = time.Microsecond
	var m gauge
	for _, look := range []struct {
		what  string
		count uint32
		now   time.Duration
		busy  bool
	}{
		{"nobody has polled", 0, 5000 * us, false},
		{"too few polls for a sample", 7, 5010 * us, false},
		{"enough polls, in a short time", 8, 5020 * us, true},
		{"they go on during a nap", 1000, 9000 * us, true},
		{"they slow down", 1010, 13000 * us, false},
		{"they speed up", 2000, 14000 * us, true},
		{"they stop", 2000, 15000 * us, false},
		{"they resume", 3000, 16000 * us, true},
		{"a caller has handed over", 100, 16010 * us, false},
		{"the count starts afresh", 200, 16020 * us, true},
	} {
		assert.Equal(t, look.busy, m.busy(look.count, look.now, false), look.what)
	}
	assert.True(t, m.busy(201, 20_000*us, true), "one poll on a shared core")
	assert.False(t, m.busy(201, 24_000*us, true), "none on a shared core")
}
