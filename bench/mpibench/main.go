// Mpibench runs time-bounded micro-benchmarks of package mpi.
//
// Usage:
//
//	gompirun -n RANKS ./bench/mpibench CASE [key=value...]
//
// It is the twin of bench/yardstick/mpibench.c, with the same work, checks,
// timing and output. The README beside that file defines the cases.
package main

import (
	"fmt"
	"os"

	"github.com/gompi/gompi/api/mpi"
)

func main() {
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpibench:", err)
		os.Exit(2)
	}
	mpi.Main(func(world *mpi.Comm) error {
		return run(world, opts, standardTiming, os.Stdout, os.Stderr)
	})
}
