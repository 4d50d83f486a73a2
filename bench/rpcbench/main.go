// Rpcbench times package rpc beside net/rpc and gRPC-Go. It is a module of its own,
// so that gompi does not depend on gRPC.
//
// Usage, from this directory:
//
//	gompirun -n 2 [-transport tcp] . [-rounds N] [-time D] [-run REGEXP]
//
// Rank 0 calls and rank 1 serves, with every library: so all have the same processes
// and cores. Further ranks take part in the cases whose names start with "all". The
// rivals use TCP on loopback whatever gompi does. Each round runs every case once. A
// row gives the median of the rounds, and for a rival also the median of gompi's rate
// over the rival's in the same round.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

const client, server = 0, 1

type options struct {
	rounds int
	span   time.Duration
	only   *regexp.Regexp
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.IntVar(&o.rounds, "rounds", 7, "`number` of rounds")
	flag.DurationVar(&o.span, "time", 100*time.Millisecond, "how long a case runs in each round")
	flag.TextVar(o.only, "run", o.only, "run only the cases that match `regexp`")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, o, os.Stdout) })
}

func run(world *mpi.Comm, o options, out io.Writer) error {
	if world.Size() < 2 || o.rounds < 1 || o.span <= 0 {
		return errors.New("rpcbench needs two ranks or more, and a positive -rounds and -time")
	}
	s, err := newSuite(world)
	if err != nil {
		return err
	}
	lasting, cancel := context.WithCancel(context.Background())
	defer cancel()
	rows := slices.DeleteFunc(s.rows(lasting), func(r *row) bool { return !o.only.MatchString(r.name) })
	if len(rows) == 0 {
		return fmt.Errorf("no case matches %q", o.only)
	}
	for round := -1; round < o.rounds; round++ { // The first warms up.
		for _, r := range rows {
			rate, err := s.measure(r, o.span)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", r.name, r.library, err)
			}
			if round >= 0 {
				r.rates = append(r.rates, rate)
			}
		}
	}
	if err := s.node.Close(); err != nil || world.Rank() != client {
		return err
	}
	return report(out, world.Channel().Engine().Transport(server), rows)
}

// report needs gompi's row before those of its rivals.
func report(out io.Writer, transport string, rows []*row) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "case\tlibrary\tµs/call\tcalls/s\tgompi's lead")
	var ours *row
	for _, r := range rows {
		library, lead := r.library, ""
		if r.library == gompi {
			ours, library = r, gompi+" "+transport
		} else {
			ratios := make([]float64, len(r.rates))
			for i := range ratios {
				ratios[i] = ours.rates[i] / r.rates[i]
			}
			lead = fmt.Sprintf("%.1f×", median(ratios))
		}
		rate := median(r.rates)
		fmt.Fprintf(columns, "%s\t%s\t%.3f\t%.0f\t%s\n", r.name, library, 1e6/rate, rate, lead)
	}
	return columns.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
