// Compare measures gompi against the best configuration of Open MPI and MPICH,
// and prints the ratios as a Markdown table. It needs what bench/yardstick does.
//
// Usage, from anywhere in the repository:
//
//	go run ./bench/compare [flags] [case...]
//
// A case is a row's name (shm/latency; see -list), a benchmark's name (rate),
// a prefix of row names (tcp), or a command for bench/yardstick/peers in
// quotes ("shm 2 latency size=4096"). With none, the standard rows run.
//
// # Method
//
// Each peer configuration runs once, which screens out the slow ones. Then, for
// each pair, gompi and the peers that could be best run back to back, in
// alternating order. A pair's ratio sets gompi against its best peer, and is
// above 1 when gompi is better. A row reports the median. Some rows have another
// case of gompi's own as their baseline, in the peers' place.
//
// Virtual cores move between near and far host cores, which changes results
// threefold. A probe between runs tells the two states apart. A pair during
// which the state changes is repeated, whatever its result; once a row is out
// of repeats, such pairs count as "mixed".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("compare: ")
	c := &comparer{log: log.Default(), trace: log.New(io.Discard, "", 0)}
	flag.IntVar(&c.pairs, "pairs", 5, "`number` of pairs for each row")
	flag.Func("peers", "skip screening, and run the configurations that match `regexp` in every pair", func(s string) (err error) {
		c.only, err = regexp.Compile(s)
		return err
	})
	flag.DurationVar(&c.limit, "limit", 3*time.Second, "time limit of a screening run; others get five times as long")
	far := flag.Duration("far", 120*time.Nanosecond, "a cache line's crossing `time` from which cores count as far")
	list := flag.Bool("list", false, "list the rows and exit")
	verbose := flag.Bool("v", false, "show every run on standard error")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), `usage: compare [flags] [ROW | CASE | PREFIX | "shm|tcp RANKS CASE [key=value...]"]...`)
		flag.PrintDefaults()
	}
	flag.Parse()

	if *list {
		listRows(os.Stdout)
		return
	}
	if c.pairs < 1 || c.limit <= 0 {
		log.Fatal("-pairs and -limit must be positive")
	}
	if *verbose {
		c.trace.SetOutput(os.Stderr)
	}
	c.probe = func() state { return probe(*far) }
	if err := run(c, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(c *comparer, args []string) error {
	rows, err := selectRows(args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "gompi-compare-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if c.runner, err = buildYardstick(ctx, dir); err != nil {
		return err
	}

	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "GOMPI_") || name == "GOMAXPROCS" {
			log.Printf("%s is set: these are not gompi's default settings", name)
		}
	}
	// A row that fails does not cost the others.
	var errs []error
	writeHeader(os.Stdout)
	for _, r := range rows {
		pairs, err := c.compare(ctx, r)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			writeFailure(os.Stdout, r)
			errs = append(errs, fmt.Errorf("%s: %w", r.name, err))
		default:
			writeRow(os.Stdout, r, pairs)
		}
	}
	return errors.Join(errs...)
}
