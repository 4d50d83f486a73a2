// Cholesky factors a symmetric positive definite matrix, A = L Lᵀ, as a graph of tasks
// on tiles, and can go on to invert it.
//
//	gompirun -n 4 ./examples/cholesky [-n 2048] [-tile 256] [-invert] [-fences] [-dot FILE]
//
// The inverse is three graphs joined by edges: POTRF makes L, TRTRI inverts that, and
// LAUUM multiplies L⁻ᵀ L⁻¹. Each works on a tile as soon as the one before lets go of it.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

const (
	largestSize = 1 << 18
	mostTiles   = 1 << 10
	// tolerance is a few thousand rounding errors. The matrix is well conditioned.
	tolerance = 1e-12
)

type options struct {
	size, tile     int
	invert, fences bool
	dot            string
}

func main() {
	var o options
	flag.IntVar(&o.size, "n", 2048, "`rows` of the matrix")
	flag.IntVar(&o.tile, "tile", 256, "`rows` of a tile")
	flag.BoolVar(&o.invert, "invert", false, "invert the matrix")
	flag.BoolVar(&o.fences, "fences", false, "finish each of the inverse's graphs before starting the next")
	flag.StringVar(&o.dot, "dot", "", "draw the composed graph to this Graphviz `file`")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: give the size with -n", flag.Arg(0))
		}
		return run(world, o, os.Stdout)
	})
}

func run(world *mpi.Comm, o options, out io.Writer) error {
	if o.size < 1 || o.size > largestSize || o.tile < 1 || (o.size-1)/o.tile >= mostTiles {
		return fmt.Errorf("-n must be from 1 to %d, and -tile must cut it into 1 to %d pieces", largestSize, mostTiles)
	}
	m := generate(world, o.size, o.tile)
	if o.dot != "" && world.Rank() == 0 {
		g, _ := m.compose(o.components())
		var drawing bytes.Buffer
		if err := g.WriteDot(&drawing); err != nil {
			return err
		}
		if err := os.WriteFile(o.dot, drawing.Bytes(), 0o666); err != nil {
			return err
		}
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	start := time.Now()
	if err := m.solve(o); err != nil {
		return err
	}
	seconds := time.Since(start).Seconds()
	residual, err := m.residual(o.invert)
	if err != nil || world.Rank() != 0 {
		return err
	}
	n := float64(o.size)
	flops := n * n * n / 3 * float64(len(o.components()))
	fmt.Fprintf(out, "seconds = %.3f\ngflops = %.2f\nresidual = %.3g\n", seconds, flops/seconds/1e9, residual)
	return judge(residual)
}

func judge(residual float64) error {
	if residual <= tolerance {
		return nil
	}
	return fmt.Errorf("the residual is %g, and should be at most %g", residual, tolerance)
}

func (o options) components() []component {
	if o.invert {
		return []component{potrf, trtri, lauum}
	}
	return []component{potrf}
}

// solve replaces the matrix with its factor or its inverse.
func (m *matrix) solve(o options) error {
	if !o.fences {
		return m.apply(o.components()...)
	}
	for _, c := range o.components() {
		if err := m.apply(c); err != nil {
			return err
		}
	}
	return nil
}
