package progress

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHunchIsFollowedWhileItIsRight(t *testing.T) {
	var h hunch
	taken := func(chances int, right bool) (n int) {
		for range chances {
			if h.due() {
				h.settle(right)
				n++
			}
		}
		return n
	}
	require.Equal(t, 1000, taken(1000, true))
	require.InDelta(t, 47, taken(10_000, false), 2)
	require.Greater(t, taken(1000, true), 1000-256)
}
