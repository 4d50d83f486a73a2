package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

type vertex uint32

type edge struct{ from, to vertex }

// A kronecker is an undirected graph with Graph500's initiator. It has loops, parallel
// edges, and many vertices with none.
type kronecker struct {
	scale, edgeFactor int
	seed              uint64
}

func (g kronecker) vertices() int { return 1 << g.scale }
func (g kronecker) edges() int    { return g.edgeFactor << g.scale }

// edge depends on nothing but the graph and i, so any rank can make any.
func (g kronecker) edge(i int) edge {
	const a, b, c = 57, 19, 19 // Percent, for three quadrants of the adjacency matrix.
	var from, to uint64
	source := rand.NewPCG(g.seed, uint64(i))
	for range g.scale {
		from, to = from<<1, to<<1
		switch draw := source.Uint64() % 100; {
		case draw < a:
		case draw < a+b:
			to++
		case draw < a+b+c:
			from++
		default:
			from, to = from+1, to+1
		}
	}
	return edge{g.scramble(from), g.scramble(to)}
}

// scramble permutes the vertices, whose degrees would otherwise follow their bits.
func (g kronecker) scramble(v uint64) vertex {
	v = (v + g.seed) * 0x9e3779b97f4a7c15 % uint64(g.vertices())
	return vertex(v ^ v>>(g.scale/2+1))
}

// A mark is a vertex's place in the tree. The root has level 1 and is its own parent;
// a vertex that was not reached has level 0.
type mark struct {
	parent vertex
	level  int32
}

// validate compares a tree with a serial search. It returns how many vertices were
// reached, and how many edges lead from them.
func validate(g kronecker, root vertex, tree []mark) (vertices, edges int, err error) {
	neighbours := make([][]vertex, g.vertices())
	for i := range g.edges() {
		e := g.edge(i)
		neighbours[e.from] = append(neighbours[e.from], e.to)
		neighbours[e.to] = append(neighbours[e.to], e.from)
	}
	levels, queue := make([]int32, g.vertices()), []vertex{root}
	for levels[root] = 1; vertices < len(queue); vertices++ {
		v := queue[vertices]
		edges += len(neighbours[v])
		for _, w := range neighbours[v] {
			if levels[w] == 0 {
				levels[w], queue = levels[v]+1, append(queue, w)
			}
		}
	}
	for v, m := range tree {
		if m.level != levels[v] {
			return 0, 0, fmt.Errorf("vertex %d has level %d, not %d", v, m.level, levels[v])
		}
		if m.level > 1 && (!slices.Contains(neighbours[v], m.parent) || levels[m.parent] != m.level-1) {
			return 0, 0, fmt.Errorf("the parent %d of vertex %d is no neighbour one level up", m.parent, v)
		}
	}
	return vertices, edges, nil
}
