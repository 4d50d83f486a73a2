// Graphbench times task graphs whose tasks do nothing, on the ranks of a job.
//
//	gompirun -n 2 [-transport tcp] ./bench/graphbench [-run REGEXP] [-time 200ms]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
)

func main() {
	pattern := flag.String("run", "", "time only the cases that match this `regexp`")
	least := flag.Duration("time", 200*time.Millisecond, "how long each case runs at least")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		chosen, err := regexp.Compile(*pattern)
		if err != nil {
			return fmt.Errorf("-run: %w", err)
		}
		return report(world, chosen, *least, os.Stdout)
	})
}

// report times the chosen cases, and has rank 0 print a line for each.
func report(world *mpi.Comm, chosen *regexp.Regexp, least time.Duration, out io.Writer) error {
	found := false
	for _, c := range cases {
		if !chosen.MatchString(c.name) {
			continue
		}
		found = true
		seconds, err := c.time(world, least)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if world.Rank() == 0 {
			fmt.Fprintf(out, "%-16s %10.3f µs per %s\n", c.name, seconds*1e6, c.unit)
		}
	}
	if !found {
		return fmt.Errorf("no case matches %q", chosen)
	}
	return nil
}

// time returns the seconds per unit of the first run that is long enough.
func (c benchmark) time(world *mpi.Comm, least time.Duration) (float64, error) {
	for n := 1; ; {
		b := builder{tg.New(world), world.Rank(), world.Size(), n}
		seed, runs := c.build(b), 1
		if c.unit == wholeRun {
			runs = n
		}
		start := time.Now()
		for range runs {
			if err := b.graph.Run(context.Background(), seed); err != nil {
				return 0, err
			}
		}
		took, err := mpi.AllreduceOne(world, time.Since(start).Seconds(), mpi.Max)
		if err != nil || took >= least.Seconds() {
			return took / float64(n), err
		}
		n = 1 + int(float64(n)*min(1.2*least.Seconds()/took, 20))
	}
}
