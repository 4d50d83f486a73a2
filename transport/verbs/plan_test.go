//go:build linux

package verbs

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func TestPlanStaysWithinTheAdapter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	upTo := func(bits int) int { return rng.IntN(1 << rng.IntN(bits+1)) }
	for range 10_000 {
		a := provider.Attributes{MaxPairs: upTo(20), MaxDepth: upTo(16), MaxCompletions: upTo(22), MaxReceives: upTo(16)}
		peers, spare := 1+upTo(16), upTo(10)
		p := newPlan(a, peers, spare)
		require.True(t, p.conns >= 0 && p.conns <= min(peers, a.MaxPairs) && p.spare <= spare &&
			p.receives <= a.MaxReceives && p.completions <= a.MaxCompletions &&
			(p.conns == 0 || p.depth <= a.MaxDepth) && p.depth&(p.depth-1) == 0, "%+v for %d peers on %+v", p, peers, a)
	}
}

func TestPlanServesALargeJob(t *testing.T) {
	a := provider.Attributes{MaxPairs: 1 << 17, MaxDepth: 1 << 15, MaxCompletions: 1<<22 - 1, MaxReceives: 1<<15 - 1}
	assert.Equal(t, 4096, newPlan(a, 4096, maxSpare).conns)
	assert.Equal(t, maxDepth, newPlan(a, 16, maxSpare).depth)
}
