package main

import (
	"context"
	"errors"
	"sync"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
)

// A part is one rank's share of the graph and of the search.
type part struct {
	world *mpi.Comm
	node  *rpc.Node
	link  *rpc.Func[edge, rpc.None]
	visit *rpc.Func[arrival, rpc.None]
	fetch *rpc.Func[rpc.None, []mark]

	// Handlers run concurrently. The slices are indexed by a vertex's place.
	mu         sync.Mutex
	neighbours [][]vertex
	marks      []mark
	// found holds the vertices of the next level.
	found []vertex
}

// An arrival offers a vertex a place in the tree.
type arrival struct {
	at vertex
	mark
}

func (p *part) owner(v vertex) int { return int(v) % p.world.Size() }
func (p *part) place(v vertex) int { return int(v) / p.world.Size() }

func newPart(world *mpi.Comm, vertices int) *part {
	places := vertices/world.Size() + 1
	p := &part{world: world, node: rpc.New(world), neighbours: make([][]vertex, places), marks: make([]mark, places)}
	p.link = rpc.Register(p.node, "link", func(_ context.Context, e edge) (rpc.None, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.neighbours[p.place(e.from)] = append(p.neighbours[p.place(e.from)], e.to)
		return rpc.None{}, nil
	})
	p.visit = rpc.Register(p.node, "visit", func(_ context.Context, a arrival) (rpc.None, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if m := &p.marks[p.place(a.at)]; m.level == 0 {
			*m, p.found = a.mark, append(p.found, a.at)
		}
		return rpc.None{}, nil
	})
	p.fetch = rpc.Register(p.node, "fetch", func(context.Context, rpc.None) ([]mark, error) { return p.marks, nil })
	return p
}

// build makes this rank's share of the edges, and tells the owners of both ends.
func (p *part) build(ctx context.Context, g kronecker) error {
	for i := p.world.Rank(); i < g.edges(); i += p.world.Size() {
		e := g.edge(i)
		err := errors.Join(p.link.Send(ctx, p.owner(e.from), e), p.link.Send(ctx, p.owner(e.to), edge{e.to, e.from}))
		if err != nil {
			return err
		}
	}
	return p.node.Quiesce(ctx)
}

// search marks the vertices that root leads to, and returns the number of levels.
func (p *part) search(ctx context.Context, root vertex) (levels int32, err error) {
	if err := p.visit.Send(ctx, p.owner(root), arrival{root, mark{root, 1}}); err != nil {
		return 0, err
	}
	for ; ; levels++ {
		if err := p.node.Quiesce(ctx); err != nil {
			return 0, err
		}
		// No handler runs from now until all ranks have entered the reduction.
		frontier := p.found
		p.found = nil
		if total, err := mpi.AllreduceOne(p.world, len(frontier), mpi.Sum); total == 0 || err != nil {
			return levels, err
		}
		for _, v := range frontier {
			for _, w := range p.neighbours[p.place(v)] {
				if err := p.visit.Send(ctx, p.owner(w), arrival{w, mark{v, levels + 2}}); err != nil {
					return 0, err
				}
			}
		}
	}
}

// collect returns the marks of all vertices.
func (p *part) collect(ctx context.Context, vertices int) ([]mark, error) {
	futures := make([]*rpc.Future[[]mark], p.world.Size())
	for rank := range futures {
		futures[rank] = p.fetch.Go(ctx, rank, rpc.None{})
	}
	tree := make([]mark, vertices)
	for v := range vertex(vertices) {
		marks, err := futures[p.owner(v)].Wait()
		if err != nil {
			return nil, err
		}
		tree[v] = marks[p.place(v)]
	}
	return tree, nil
}
