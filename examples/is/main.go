// Is is the IS kernel of the NAS Parallel Benchmarks, for any number of ranks.
//
//	gompirun -n 4 ./examples/is [-class S|W|A]
//
// Ten times over, it changes two of many random integer keys and works out the
// place that each key would have if they were sorted. It fails unless five keys
// have their published places each time, and the last places do sort the keys.
//
// A reduction gives all ranks a coarse histogram of the keys, by which they share
// out the range of values. An all-to-all then takes each key to its value's owner.
package main

import (
	"fmt"
	"io"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/examples/internal/nas"
)

// A class is one of the benchmark's problem sizes.
type class struct {
	keys   int
	values int32 // Keys are less than this.
	probes [5]probe
}

// A probe is published: in iteration i, which counts from 1, the number of keys
// that are less than the one at index is place + drift*(i-since).
type probe struct{ index, place, drift, since int }

var classes = map[string]class{
	"S": {1 << 16, 1 << 11, [5]probe{
		{48427, 0, 1, 0}, {17148, 18, 1, 0}, {23627, 346, 1, 0}, {62548, 64917, -1, 0}, {4431, 65463, -1, 0},
	}},
	"W": {1 << 20, 1 << 16, [5]probe{
		{357773, 1249, 1, 2}, {934767, 11698, 1, 2}, {875723, 1039987, -1, 0}, {898999, 1043896, -1, 0}, {404505, 1048018, -1, 0},
	}},
	"A": {1 << 23, 1 << 19, [5]probe{
		{2112377, 104, 1, 1}, {662041, 17523, 1, 1}, {5336171, 123928, 1, 1}, {3642833, 8288932, -1, 1}, {4250760, 8388264, -1, 1},
	}},
}

const iterations = 10

func main() { nas.Main(classes, run) }

// run solves the problem. Rank 0 reports to out. A rank that sees a wrong result fails.
func run(world *mpi.Comm, c class, out io.Writer) error {
	s := newSorter(world, c)
	if err := world.Barrier(); err != nil {
		return err
	}
	start := time.Now()
	for i := 1; i <= iterations; i++ {
		s.set(i, int32(i))
		s.set(i+iterations, c.values-int32(i))
		if err := s.place(); err != nil {
			return err
		}
		if err := s.checkProbes(i); err != nil {
			return err
		}
	}
	elapsed, err := mpi.AllreduceOne(world, time.Since(start), mpi.Max)
	if err != nil {
		return err
	}
	if err := s.checkOrder(); err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "NAS IS: keys %d, iterations %d, ranks %d\n", c.keys, iterations, world.Size())
	fmt.Fprintf(out, "time = %.3f s\n", elapsed.Seconds())
	fmt.Fprintln(out, "verification passed")
	return nil
}
