package launch

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestSortByTopology(t *testing.T) {
	// Numbers alternate between two sockets, and a core's threads are four apart.
	sys := fstest.MapFS{}
	for cpu := range 8 {
		dir := fmt.Sprintf("cpu%d/topology/", cpu)
		sys[dir+"physical_package_id"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d\n", cpu%2)}
		sys[dir+"thread_siblings_list"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4)}
	}
	mask := []int{0, 1, 2, 3, 4, 5, 6, 7}
	sortByTopology(mask, sys)
	assert.Equal(t, []int{0, 4, 2, 6, 1, 5, 3, 7}, mask)
	sortByTopology(mask, fstest.MapFS{})
	assert.IsIncreasing(t, mask)
}
