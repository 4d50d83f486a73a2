// Bfs searches a Kronecker graph breadth first, by remote calls, on any number of ranks.
//
//	gompirun -n 4 ./examples/bfs [-scale 16] [-edges 16] [-seed 1]
//
// Vertices are dealt out to the ranks in turn. Following an edge is a one-way call to
// the owner of its far end, and a level ends with quiescence. Rank 0 then fetches the
// tree, and fails unless it agrees with a serial search.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

func main() {
	var g kronecker
	flag.IntVar(&g.scale, "scale", 16, "the graph has 2^`n` vertices")
	flag.IntVar(&g.edgeFactor, "edges", 16, "`number` of edges for each vertex")
	flag.Uint64Var(&g.seed, "seed", 1, "`number` that chooses the graph")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, g, os.Stdout) })
}

func run(world *mpi.Comm, g kronecker, out io.Writer) error {
	// Rank 0 holds the whole graph when it validates.
	const largestScale, mostEdges = 28, 1 << 28
	if g.scale < 0 || g.scale > largestScale || g.edgeFactor < 1 || g.edgeFactor > mostEdges>>g.scale {
		return fmt.Errorf("-scale %d and -edges %d do not give from 1 to %d edges", g.scale, g.edgeFactor, mostEdges)
	}
	ctx, p, root := context.Background(), newPart(world, g.vertices()), g.edge(0).from
	if err := p.node.Start(); err != nil {
		return err
	}
	if err := p.build(ctx, g); err != nil {
		return err
	}
	start := time.Now()
	levels, err := p.search(ctx, root)
	if err != nil {
		return err
	}
	if elapsed := time.Since(start); world.Rank() == 0 {
		tree, err := p.collect(ctx, g.vertices())
		if err != nil {
			return err
		}
		vertices, followed, err := validate(g, root, tree)
		if err != nil {
			return fmt.Errorf("validation failed: %w", err)
		}
		fmt.Fprintf(out, "reached %d of %d vertices in %d levels and %v: %.2f million calls a second\nvalidation passed\n",
			vertices, g.vertices(), levels, elapsed.Round(time.Microsecond), float64(followed)/elapsed.Seconds()/1e6)
	}
	return p.node.Close()
}
