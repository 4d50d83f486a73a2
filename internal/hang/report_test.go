package hang

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// receiving returns the testimonies of ranks that each wait for the one that source names.
func receiving(size int, source func(rank int) int) (ranks []Testimony) {
	for rank := range size {
		peer := source(rank)
		ranks = append(ranks, Testify([]Entry{{Stuck, Site{"mpi.Recv", "a.go:1"}, Op{
			Kind: Receive, Comm: "world", Size: size, Self: rank, Peer: peer, From: Actor{Rank: rank}, To: Actor{Rank: peer},
		}}}))
	}
	return ranks
}

func TestLargeJobsFold(t *testing.T) {
	const size = 1 << 16
	assert.Equal(t, `  Cycles of waits:
    rank 0 -> rank 65535 -> rank 65534 -> rank 65533 -> (65529 more) -> rank 3 -> rank 2 -> rank 1 -> rank 0
  Waiting:
    ranks 0-65535: mpi.Recv at a.go:1: receive from its rank-1, tag 0, on world
`, Report(receiving(size, func(rank int) int { return (rank + size - 1) % size })))

	star := receiving(size, func(int) int { return 7 })
	star[7] = Testimony{Absence: "has left the job"}
	assert.Equal(t, `  Waiting:
    ranks 0-6,8-65535: mpi.Recv at a.go:1: receive from rank 7, tag 0, on world
  Unaccounted for:
    rank 7: has left the job
`, Report(star))

	scattered := Report(receiving(size, func(rank int) int { return rank * rank % size }))
	assert.Less(t, strings.Count(scattered, "\n"), 100)
	assert.Contains(t, scattered, " more lines\n")
}

func TestACycleIsFoundIfThereIsOne(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		sources := make([]int, 1+r.IntN(8))
		for rank := range sources {
			sources[rank] = max(r.IntN(2*len(sources))-len(sources), Any)
		}
		cyclic := false
		for rank := range sources {
			for step := 0; step <= len(sources) && rank != Any; step++ {
				rank = sources[rank]
			}
			cyclic = cyclic || rank != Any
		}
		assert.Equal(t, cyclic, cycles(receiving(len(sources), func(rank int) int { return sources[rank] })) != nil, sources)
	}
}

func TestPassingWaitsMakeNoCycle(t *testing.T) {
	ranks := receiving(2, func(rank int) int { return 1 - rank })
	ranks[1].Items[0].State = Passing
	assert.Empty(t, cycles(ranks))
}

func TestTestimonyIsBounded(t *testing.T) {
	entries := []Entry{{State: Stuck}}
	for tag := range 1000 {
		e := Entry{State: Unmatched, Op: Op{Kind: Send, Tag: tag}}
		entries = append(entries, e, e)
	}
	got := Testify(entries)
	assert.Len(t, got.Items, 1+mostPerState)
	assert.Equal(t, 2*(1000-mostPerState), got.Omitted)
}
