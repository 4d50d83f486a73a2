package oracle

import "slices"

type message struct{ source, tag, length int }

// messages makes a step of point-to-point calls. Either all receives or all sends
// are posted first, so the other side may block.
func (g *generator) messages() {
	inbox, outbox := make([][]message, g.size()), make([][][2]int, g.size())
	for range 1 + g.IntN(4*g.size()) {
		// A tag belongs to one sender, which makes AnySource determined.
		source, dest := g.IntN(g.size()), g.IntN(g.size())
		outbox[source] = append(outbox[source], [2]int{dest, len(inbox[dest])})
		inbox[dest] = append(inbox[dest], message{source, 2*source + g.IntN(2), g.length()})
	}
	sendsFirst := g.IntN(2) == 0
	for r := range g.size() {
		if !sendsFirst {
			g.receives(r, slices.Clone(inbox[r]), false)
		}
		for _, to := range outbox[r] {
			m := inbox[to[0]][to[1]]
			g.transfer(r, "send", !sendsFirst, to[0], m.tag, m.length)
		}
		if sendsFirst {
			g.receives(r, slices.Clone(inbox[r]), true)
		}
		// No message of a later step may meet this one's wildcards.
		g.code[r] = append(g.code[r], instruction{"check", []int{-1}})
		g.emit(r, "barrier", make([]int, 7))
	}
}

// receives takes the messages in a random order, by patterns that leave no doubt.
func (g *generator) receives(rank int, left []message, mayBlock bool) {
	const wild = -1
	for len(left) > 0 {
		m := pick(g, left...)
		source, tag := pick(g, m.source, wild), pick(g, m.tag, wild)
		if tag == wild && slices.ContainsFunc(left, func(o message) bool { return o.source != m.source }) {
			source = m.source
		}
		first := slices.IndexFunc(left, func(o message) bool { return o.source == m.source && (tag == wild || o.tag == tag) })
		if mayBlock && g.IntN(3) == 0 {
			g.emit(rank, "probe", []int{source, tag})
		}
		g.transfer(rank, "recv", mayBlock, source, tag, left[first].length+pick(g, 0, 0, g.IntN(9)))
		left = slices.Delete(left, first, first+1)
	}
}

func (g *generator) transfer(rank int, name string, mayBlock bool, peer, tag, n int) {
	kind := plainSlice
	if !mayBlock || g.IntN(2) == 0 {
		name, kind = "i"+name, g.IntN(subarray+1)
	}
	g.emit(rank, name, []int{peer, tag}, g.layout(rank, kind, n))
}

func (g *generator) counts(limit int) []int {
	counts := make([]int, g.size())
	for r := range counts {
		counts[r] = g.IntN(limit+1) * pick(g, 0, 1, 1, 1)
	}
	return counts
}

// matrix returns how much each rank sends to each.
func (g *generator) matrix() (rows [][]int) {
	for limit := g.length(); len(rows) < g.size(); {
		rows = append(rows, g.counts(limit))
	}
	return rows
}

// offsets places blocks: in order and without gaps if packed.
func (g *generator) offsets(rank int, counts []int, packed bool) []int {
	offsets, order, end := make([]int, len(counts)), g.Perm(len(counts)), 0
	if packed {
		slices.Sort(order)
	}
	for _, r := range order {
		if offsets[r] = end; !packed {
			offsets[r] += g.IntN(3)
		}
		end = offsets[r] + counts[r]
	}
	g.take(rank, end)
	return offsets
}

// The bits of a form choose among gompi's ways to the same result.
const (
	nonBlocking = 1 << iota
	inPlace
	inferred // gompi works out counts and offsets.
	forms
)

func (g *generator) movement() {
	name := pick(g, "bcast", "gather", "scatter", "allgather", "alltoall", "gatherv", "scatterv", "allgatherv", "alltoallv")
	form, n, root, matrix := g.IntN(forms), g.length(), g.IntN(g.size()), g.matrix()
	for r := range g.size() {
		counts := slices.Clone(matrix[0])
		for peer := 0; name == "alltoallv" && peer < g.size(); peer++ {
			counts[peer] = matrix[peer][r]
		}
		g.take(r, n*g.size())
		packed := form&inferred != 0
		g.emit(r, name, []int{form, n, root}, list(counts...), list(g.offsets(r, counts, packed)...),
			list(matrix[r]...), list(g.offsets(r, matrix[r], packed)...))
	}
}

// Element types, and operators after the seven of integers.
const (
	int64s = iota
	int32s
	int8s
	float64s
	locs

	integerOps  = 7
	composition = 7
	minLoc      = 8
)

func (g *generator) reduction() {
	name := pick(g, "reduce", "allreduce", "allreduce", "scan", "exscan", "reducescatter", "reducescatterv")
	element, op := g.IntN(locs+1), g.IntN(integerOps)
	switch element {
	case int64s:
		op = pick(g, op, composition, composition, composition)
	case float64s: // These are subnormal, so sums are exact in any grouping.
		op, g.bits = g.IntN(3), 40
	case locs: // These have ties, and indices that fit C's int.
		op, g.bits = minLoc+g.IntN(2), 2
	}
	form, n, root := g.IntN(forms), g.length(), g.IntN(g.size())
	counts := g.counts(n)
	for r := range g.size() {
		g.take(r, 2*n*g.size())
		g.emit(r, name, []int{form, n, root}, list(counts...), list(), list(), list(), []int{element, op})
	}
}

// The accesses of a window, besides the operators of integers.
const get, put = -2, -1

// window makes one epoch. Only accumulations with one operator share their words.
func (g *generator) window() {
	accesses := make([][][]int, g.size())
	for range 1 + g.IntN(2*g.size()) {
		what, target, n := pick(g, get, put, g.IntN(integerOps)), g.IntN(g.size()), g.length()
		at, origins := g.take(target, n), 1
		if what != put {
			origins += g.IntN(4)
		}
		for range origins {
			r := g.IntN(g.size())
			accesses[r] = append(accesses[r], []int{what, target, at, n, g.take(r, n)})
		}
	}
	form := g.IntN(forms)
	for r, own := range accesses {
		g.emit(r, "window", []int{form, len(own)}, slices.Concat(own...))
	}
}
