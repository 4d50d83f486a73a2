package progress

// Index returns, for each member of g, its index in other, or -1.
func (g Group) Index(other Group) []int {
	type identity struct {
		rank int32
		slot uint32
	}
	known := make(map[identity]int, len(other.Members))
	for i, rank := range other.Members {
		known[identity{rank, other.place(i).slot}] = i + 1
	}
	indexes := make([]int, len(g.Members))
	for i, rank := range g.Members {
		indexes[i] = known[identity{rank, g.place(i).slot}] - 1
	}
	return indexes
}
