package sparse

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithMap(t *testing.T) {
	var table Table[int]
	model, r := map[int]*int{}, rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		i := r.IntN(1 << r.IntN(20))
		require.Equal(t, model[i], table.Get(i))
		if delete(model, i); r.IntN(4) > 0 {
			model[i] = &i
		}
		table.Set(i, model[i])
	}
	var got []int
	for v := range table.All() {
		got = append(got, *v)
	}
	require.Equal(t, slices.Sorted(maps.Keys(model)), got)
	require.Nil(t, table.Get(-1))
}
