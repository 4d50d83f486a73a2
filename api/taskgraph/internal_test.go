package taskgraph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Pushes, pops and halvings keep a heap in step with a sorted list.
func TestReadyHeap(t *testing.T) {
	var (
		h     readyHeap
		model []ready
	)
	r := rand.New(rand.NewPCG(1, 2))
	for stamp := range uint64(20_000) {
		switch n := r.IntN(100); {
		case n < 60:
			next := ready{&instance[uint64]{key: stamp}, r.IntN(5) - 2, stamp}
			h.push(next)
			at := slices.IndexFunc(append(model, next), func(m ready) bool { return m.priority <= next.priority })
			model = slices.Insert(model, at, next)
		case len(model) == 0:
			require.Nil(t, h.pop())
		case n < 99:
			require.Same(t, model[0].job, h.pop())
			model = model[1:]
		default:
			taken := h.halve()
			require.Len(t, taken, (len(model)+1)/2)
			require.Same(t, model[0].job, taken[0].job)
			model = slices.DeleteFunc(model, func(m ready) bool { return slices.Contains(taken, m) })
		}
	}
}

func TestDefaultKeyMapSpreadsRegularKeys(t *testing.T) {
	const side = 64
	tt := NewTemplate[[2]int32](New(nil), "t")
	for _, ranks := range []int{2, 3, 8, 16} {
		for _, stride := range []int32{1, 2, 48, 1 << 20} {
			load := make([]int, ranks)
			for i := range int32(side * side) {
				load[tt.owner([2]int32{i / side * stride, i % side * stride}, ranks)]++
			}
			assert.InEpsilon(t, side*side/ranks, slices.Max(load), 0.25, "%d ranks, stride %d", ranks, stride)
		}
	}
	assert.Zero(t, NewTemplate[struct{}](New(nil), "t").owner(struct{}{}, 7))
}
