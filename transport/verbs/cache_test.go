//go:build linux

package verbs

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCacheKeepsItsLimitAndItsUsers(t *testing.T) {
	const limit = 20_000
	rng, memory := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<16)
	var inUse []*region
	dropped, hits := map[*region]bool{}, 0
	c := cache{limit: limit, drop: func(r *region) {
		require.False(t, dropped[r] || slices.Contains(inUse, r))
		dropped[r] = true
	}}
	for range 20_000 {
		switch step := rng.IntN(1000); {
		case step == 0:
			c.sweep()
		case step < 550 && len(inUse) > 0:
			r := inUse[0]
			inUse = inUse[1:]
			r.users--
			c.touch(r)
		default:
			start := rng.IntN(len(memory) / 2)
			buf := memory[start:][:1+rng.IntN(1<<rng.IntN(15))]
			r := c.find(buf)
			switch {
			case r != nil:
				hits++
				at := len(memory) - cap(r.bytes)
				require.True(t, !dropped[r] && at <= start && start+len(buf) <= at+len(r.bytes))
			case c.makeRoom(len(buf)):
				r = &region{registration: registration{bytes: buf}}
				c.add(r)
			default:
				continue
			}
			r.users++
			inUse = append(inUse, r)
		}
		total := 0
		for _, r := range c.entries {
			total += len(r.bytes)
		}
		require.True(t, total == c.bytes && total <= limit && len(c.entries) <= maxEntries)
	}
	require.True(t, hits > 0 && len(dropped) > 0)
}
