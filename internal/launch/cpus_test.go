package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDivide(t *testing.T) {
	for name, c := range map[string]struct {
		mask, usable int
		unbound      bool
		pinned       [][]int
		own, procs   []int
	}{
		"one rank":       {2, 2, false, [][]int{{0, 1}}, []int{2}, []int{2}},
		"one each":       {2, 2, false, [][]int{{0}, {1}}, []int{1, 1}, []int{2, 2}},
		"oversubscribed": {2, 2, false, [][]int{nil, nil, nil}, []int{1, 1, 1}, []int{2, 2, 2}},
		"remainder":      {8, 8, false, [][]int{{0, 1, 2}, {3, 4, 5}, {6, 7}}, []int{3, 3, 2}, []int{3, 3, 2}},
		"quota":          {8, 6, false, [][]int{{0, 1, 2, 3}, {4, 5, 6, 7}}, []int{3, 3}, []int{3, 3}},
		"over quota":     {8, 2, false, [][]int{nil, nil, nil}, []int{1, 1, 1}, []int{2, 2, 2}},
		"bind none":      {8, 8, true, [][]int{nil, nil}, []int{4, 4}, []int{8, 8}},
		"no pinning":     {0, 8, false, [][]int{nil, nil}, []int{4, 4}, []int{4, 4}},
	} {
		host := cpus{usable: c.usable}
		for cpu := range c.mask {
			host.mask = append(host.mask, cpu)
		}
		for rank, s := range divide(host, len(c.own), !c.unbound) {
			assert.Equal(t, c.pinned[rank], s.pinned, name)
			assert.Equal(t, []int{len(c.own), c.usable, c.own[rank], c.procs[rank]}, []int{s.HostRanks, s.HostCPUs, s.CPUs, s.procs}, name)
		}
	}
}
