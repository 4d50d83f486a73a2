// Package nas holds what the NAS Parallel Benchmarks have in common.
package nas

import (
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/gompi/gompi/api/mpi"
)

// Main runs the class that the command line names, as one rank of a job.
func Main[Class any](classes map[string]Class, run func(world *mpi.Comm, c Class, out io.Writer) error) {
	name := flag.String("class", "S", "problem `size`: S, W or A")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: use -class S, W or A", flag.Arg(0))
		}
		c, ok := classes[*name]
		if !ok {
			return fmt.Errorf("unknown -class %q: want S, W or A", *name)
		}
		return run(world, c, os.Stdout)
	})
}

// Share returns the caller's part [lo, hi) of n items.
func Share(c *mpi.Comm, n int) (lo, hi int) {
	return n * c.Rank() / c.Size(), n * (c.Rank() + 1) / c.Size()
}

// A Generator is the benchmarks' random number generator: each state is 5¹³
// times the one before, modulo 2⁴⁶. Overflow is harmless: 2⁴⁶ divides 2⁶⁴.
type Generator uint64

const (
	multiplier = 1220703125
	modulus    = 1 << 46
)

// Next returns a number strictly between 0 and 1.
func (g *Generator) Next() float64 {
	*g = *g * multiplier % modulus
	return float64(int64(*g)) / modulus
}

// After returns what g will be after n numbers, in log n steps.
func (g Generator) After(n int) Generator {
	for power := Generator(multiplier); n > 0; n, power = n/2, power*power {
		if n%2 == 1 {
			g *= power
		}
	}
	return g % modulus
}
