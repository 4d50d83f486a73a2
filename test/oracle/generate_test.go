package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

type instruction struct {
	name string
	args []int
}

func (in instruction) String() string { return in.name + " " + strings.Trim(fmt.Sprint(in.args), "[]") }

// list is how a list of integers stands among arguments.
func list(v ...int) []int { return append([]int{len(v)}, v...) }

// A communicator is a slot of the interpreters, and its members as the world
// numbers them. The parts of a split share a slot.
type communicator struct {
	slot    int
	members []int
}

// A generator writes a program in steps. Each involves one communicator, starts
// with fresh arrays, and ends with a check of them.
type generator struct {
	*rand.Rand
	comms []communicator
	slots []bool // Which are taken.

	// The step's communicator, and for each of its ranks, the instructions so far
	// and how many words they need.
	comm  communicator
	code  [][]instruction
	words []int
	// bits is how many low bits of each word are random.
	bits int
}

func generate(seed uint64, ranks, steps int) [][]instruction {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(ranks))), slots: make([]bool, 12)}
	world := communicator{members: make([]int, ranks)}
	for rank := range ranks {
		world.members[rank] = rank
	}
	g.comms, g.slots[0] = []communicator{world}, true
	kinds := []func(){
		g.messages, g.messages, g.movement, g.movement, g.reduction, g.reduction,
		g.allToAllLayouts, g.copy, g.construct, g.window,
	}
	program := make([][]instruction, ranks)
	for step := range steps {
		if g.comm = pick(g, g.comms...); g.IntN(3) == 0 {
			g.comm = world
		}
		g.code, g.words, g.bits = make([][]instruction, g.size()), make([]int, g.size()), 64
		pick(g, kinds...)()
		for r, rank := range g.comm.members {
			program[rank] = append(program[rank], instruction{"fill", []int{g.IntN(1 << 30), g.bits, g.words[r] + 2}})
			program[rank] = append(append(program[rank], g.code[r]...), instruction{"check", []int{step}})
		}
	}
	return program
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) size() int { return len(g.comm.members) }

// emit adds an instruction on the step's communicator for one of its ranks.
func (g *generator) emit(rank int, name string, args ...[]int) {
	g.code[rank] = append(g.code[rank], instruction{name, append([]int{g.comm.slot}, slices.Concat(args...)...)})
}

// take returns where a rank has n words that nothing else in the step uses.
func (g *generator) take(rank, n int) int {
	g.words[rank] += n
	return g.words[rank] - n
}

// length is mostly small, and now and then past every back end's eager limit.
func (g *generator) length() int { return g.IntN(pick(g, 2, 5, 5, 40, 40, 40, 700, 700, 12_000)) }

func (g *generator) divisor(n int) int {
	for d := 1 + g.IntN(12); ; d-- {
		if n%d == 0 {
			return d
		}
	}
}

// The kinds of layout.
const (
	plainSlice = iota
	contiguous
	strided
	indexed
	subarray
)

// layout returns the arguments of a layout of n words, none of them twice.
func (g *generator) layout(rank, kind, n int) []int {
	copies := 1
	if n == 0 {
		kind = min(kind, contiguous)
	} else if kind != plainSlice {
		copies = g.divisor(n)
	}
	n /= copies
	var a, b, c []int
	extent, stride := n, 0
	switch kind {
	case strided:
		length := g.divisor(n)
		a, b, n = []int{length}, []int{length*pick(g, 1, copies) + g.IntN(3)}, n/length
		if extent = n * b[0]; b[0] >= length*copies {
			stride = length // The copies interleave, as the columns of a matrix do.
		}
	case indexed:
		left := n
		n, extent = 1+g.IntN(6), 0
		a, b = make([]int, n), make([]int, n)
		for k, i := range g.Perm(n) {
			if a[i], b[i] = extent+g.IntN(3), g.IntN(left+1); k == n-1 {
				b[i] = left
			}
			extent, left = a[i]+b[i], left-b[i]
		}
	case subarray:
		for c = []int{n}; len(c) < 3 && g.IntN(3) > 0; {
			d := g.divisor(c[0])
			c[0] /= d
			c = append(c, d)
		}
		for d, count := range c {
			b = append(b, g.IntN(2))
			a = append(a, b[d]+count+g.IntN(2))
		}
		n, extent = len(c), product(a)
	}
	stride = cmp.Or(stride, extent+g.IntN(2))
	base := g.take(rank, extent+(copies-1)*stride)
	return slices.Concat([]int{base, kind, n}, list(a...), list(b...), list(c...), []int{copies, stride})
}

func product(factors []int) int {
	p := 1
	for _, f := range factors {
		p *= f
	}
	return p
}

func (g *generator) anyLayout(rank, n int) []int { return g.layout(rank, g.IntN(subarray+1), n) }

func (g *generator) copy() {
	for r := range g.size() {
		n := g.length()
		g.code[r] = []instruction{{"copy", slices.Concat(g.anyLayout(r, n), g.anyLayout(r, n))}}
	}
}

func (g *generator) allToAllLayouts() {
	counts := g.matrix()
	for r := range g.size() {
		var args [][]int
		for peer := range g.size() {
			args = append(args, g.anyLayout(r, counts[peer][r]), g.anyLayout(r, counts[r][peer]))
		}
		g.emit(r, "alltoallw", args...)
	}
}

// construct makes communicators from the step's, or frees it.
func (g *generator) construct() {
	slot := slices.Index(g.slots, false)
	if g.comm.slot != 0 && (slot < 0 || g.IntN(4) == 0) {
		for r := range g.size() {
			g.emit(r, "free")
		}
		g.comms = slices.DeleteFunc(g.comms, func(c communicator) bool { return &c.members[0] == &g.comm.members[0] })
		g.slots[g.comm.slot] = slices.ContainsFunc(g.comms, func(c communicator) bool { return c.slot == g.comm.slot })
		return
	}
	if slot < 0 {
		return
	}
	name, parts := pick(g, "dup", "split", "split", "create"), make([][]int, 2)
	keys := make([]int, g.size())
	if name == "create" {
		parts[0] = g.Perm(g.size())[:1+g.IntN(g.size())]
		for _, r := range parts[0] {
			g.emit(r, name, []int{slot, 0, len(parts[0])}, list(parts[0]...))
		}
	}
	for r := 0; r < g.size() && name != "create"; r++ {
		color := 0
		if name == "split" {
			color, keys[r] = pick(g, -1, 0, 0, 0, 0, 1, 1), g.IntN(5)-2
		}
		if g.emit(r, name, []int{slot, color, keys[r]}, list()); color >= 0 {
			parts[color] = append(parts[color], r)
		}
	}
	for _, part := range parts {
		slices.SortStableFunc(part, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
		for i, r := range part {
			part[i] = g.comm.members[r]
		}
		if len(part) > 0 {
			g.comms, g.slots[slot] = append(g.comms, communicator{slot, part}), true
		}
	}
}
