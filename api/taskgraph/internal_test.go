package taskgraph

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Pushes, pops and halvings keep a queue in step with a sorted list.
func TestReadyQueue(t *testing.T) {
	var (
		q     readyQueue
		model []ready
	)
	r := rand.New(rand.NewPCG(1, 2))
	for stamp := range uint64(20_000) {
		switch n := r.IntN(100); {
		case n < 60:
			next := ready{&instance[uint64]{key: stamp}, r.IntN(5) - 2, stamp}
			q.push(next.job, next.priority)
			at := slices.IndexFunc(append(model, next), func(m ready) bool { return m.priority <= next.priority })
			model = slices.Insert(model, at, next)
		case len(model) == 0:
			require.Nil(t, q.pop())
		case n < 99:
			require.Same(t, model[0].job, q.pop())
			model = model[1:]
		default:
			var thief readyQueue
			thief.merge(q.halve())
			require.Contains(t, []int{0, 1, 2}, thief.len()-q.len())
			at := 0
			for j := thief.pop(); j != nil; j = thief.pop() {
				at += slices.IndexFunc(model[at:], func(m ready) bool { return m.job == j })
				require.Same(t, model[at].job, j)
				model = slices.Delete(model, at, at+1)
			}
		}
	}
}

func checkPacking[K any](t *testing.T, plain bool, keys ...K) {
	for n := range len(keys) + 1 {
		given := slices.Clone(keys[:n])
		packed := pack(given, plain)
		clear(given)
		runtime.GC()
		assert.Equal(t, keys[:n], append([]K{}, unpack[K](&packed)...))
	}
}

func TestPackedKeys(t *testing.T) {
	checkPacking(t, true, 1, 2, 3, 4, 5)
	checkPacking(t, true, [11]byte{10: 1}, [11]byte{2}, [11]byte{10: 3})
	checkPacking(t, true, [5]int{4: 1})
	checkPacking(t, true, struct{}{}, struct{}{})
	checkPacking(t, false, "a", "bc")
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
