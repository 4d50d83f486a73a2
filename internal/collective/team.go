package collective

import "iter"

// A Team is some evenly spaced members of a round's channel, seen from one of them.
type Team struct {
	*Round
	rank, size int
	// Rank i is the channel's member first + i*stride.
	first, stride int
	// perNode divides size.
	perNode int
	// board is nil unless the team is one node, and may use its board.
	board *board
}

// nobody is a rank that takes no part.
const nobody = -1

// NodeSize returns the greatest n for which every nth rank starts a run of n ranks
// on one host.
func NodeSize(ranks int, host func(rank int) int) int {
	n := ranks
	for rank := 1; rank < ranks && n > 1; rank++ {
		if host(rank) == host(rank-1) {
			continue
		}
		for rest := rank; rest != 0; {
			n, rest = rest, n%rest
		}
	}
	return n
}

// Rank returns the caller's number in the team.
func (t *Team) Rank() int { return t.rank }

// Size returns the number of ranks in the team.
func (t *Team) Size() int { return t.size }

func (t *Team) member(rank int) int { return t.first + rank*t.stride }

// node returns the caller's node.
func (t *Team) node() Team {
	place := t.rank % t.perNode
	node := Team{t.Round, place, t.perNode, t.member(t.rank - place), t.stride, t.perNode, nil}
	if t.boarding && t.present {
		node.board = t.Round.board
	}
	return node
}

// lane returns the caller's lane.
func (t *Team) lane() Team {
	return Team{t.Round, t.rank / t.perNode, t.size / t.perNode, t.member(t.rank % t.perNode), t.stride * t.perNode, 1, nil}
}

// local reports whether the team is one node.
func (t *Team) local() bool { return t.perNode == t.size }

// layered reports whether it has several nodes of several ranks.
func (t *Team) layered() bool { return t.perNode != 1 && !t.local() }

// paired reports whether the size is a power of two.
func (t *Team) paired() bool { return t.size&(t.size-1) == 0 }

// dear reports whether the team's messages cost system calls.
func (t *Team) dear() bool {
	if t.local() {
		return t.dearNear
	}
	return t.dearFar
}

// sharesKernel reports whether they do, and all on one host.
func (t *Team) sharesKernel() bool { return t.local() && t.dearNear }

// binomial returns a team of one node as one whose trees are binomial, and group
// operands alike. The ranks share one memory bus, so a tree need only share out the work.
func (t *Team) binomial() Team {
	b := *t
	b.perNode = 1
	return b
}

// limit returns the limit for the team's messages.
func (t *Team) limit(l limit) int {
	if t.dear() {
		return l.dear
	}
	return l.cheap
}

// leaderless reports whether short operations gain nothing by passing through the
// first rank of each node.
func (t *Team) leaderless() bool { return t.perNode == 1 || t.size == 2 }

// ahead returns the rank at a distance, from -size to size, round the ring.
func (t *Team) ahead(distance int) int {
	rank := t.rank + distance
	switch {
	case rank < 0:
		return rank + t.size
	case rank >= t.size:
		return rank - t.size
	}
	return rank
}

// A span is the ranks from lo up to hi.
type span struct{ lo, hi int }

func (s span) size() int         { return s.hi - s.lo }
func (s span) has(rank int) bool { return s.lo <= rank && rank < s.hi }

// head returns the rank that stands for s in a tree with the given root.
func (s span) head(root int) int {
	if s.has(root) {
		return root
	}
	return s.lo
}

// halves splits a span of several ranks, between nodes if it has several. Applied
// again and again to the whole team, it gives the grouping of reductions.
func (t *Team) halves(s span) (low, high span) {
	middle := s.lo + (s.size()+1)/2
	if t.perNode > 1 && s.size() > t.perNode {
		middle = s.lo + (s.size()/t.perNode+1)/2*t.perNode
	}
	return span{s.lo, middle}, span{middle, s.hi}
}

// half returns the half of s that has rank.
func (t *Team) half(s span, rank int) span {
	low, high := t.halves(s)
	if low.has(rank) {
		return low
	}
	return high
}

// Within a node, a tree has up to localFan branches. Messages there cost little,
// while each level costs every rank that shares a core another turn on it.
const (
	localDepth = 4
	localFan   = 1 << localDepth
)

// shallow reports whether every rank of a tree is a child of its root.
func (t *Team) shallow() bool { return t.size <= 2 || t.local() && t.size <= localFan }

// branch returns the branch of s that has rank.
func (t *Team) branch(s span, rank int) span {
	switch {
	case s.size() > t.perNode:
		return t.half(s, rank)
	case s.size() <= localFan:
		return span{rank, rank + 1}
	}
	for range localDepth {
		s = t.half(s, rank)
	}
	return s
}

// subtree returns the widest span that the caller heads, and its parent, which is
// nobody for the root.
func (t *Team) subtree(root int) (s span, parent int) {
	s, parent = span{0, t.size}, nobody
	for head := root; head != t.rank; head = s.head(root) {
		s, parent = t.branch(s, t.rank), head
	}
	return s, parent
}

// children yields the spans that hang from the caller, who heads s, widest first.
// The first rank of each heads it.
func (t *Team) children(s span) iter.Seq[span] {
	return func(yield func(span) bool) {
		for ; s.size() > 1; s = t.branch(s, t.rank) {
			for at := s.lo; at < s.hi; {
				b := t.branch(s, at)
				if at = b.hi; !b.has(t.rank) && !yield(b) {
					return
				}
			}
		}
	}
}
