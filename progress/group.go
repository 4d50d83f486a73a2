package progress

// Subset returns the group of some of g's members, in the order given, seen from
// members[rank]. They keep their places.
func (g Group) Subset(members []int, rank int) Group {
	sub := Group{Members: make([]int32, len(members)), Rank: rank}
	for i, member := range members {
		sub.Members[i] = g.Members[member]
	}
	return sub
}

// Width returns how many scopes a channel of the group takes: the one that it is
// given, and every second one after it. A subset is never wider.
func (g Group) Width() int { return 1 }
