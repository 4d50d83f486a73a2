package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/pprof"

	"github.com/gompi/gompi/api/mpi"
)

// A bench is one rank's part in running one case at one size.
type bench struct {
	options
	timing         timing
	world          *mpi.Comm
	rank, ranks    int
	words          int // Payload length. Cases without a size option set it.
	stdout, stderr io.Writer
	allocated      [][]float64 // From mpi.Alloc; freed when the case ends.
}

// run runs the case once for each size. Rank 0 writes the results.
func run(world *mpi.Comm, o options, t timing, stdout, stderr io.Writer) (err error) {
	if o.cpuProfile != "" {
		stop, startErr := startProfile(fmt.Sprintf("%s.%d.prof", o.cpuProfile, world.Rank()))
		if startErr != nil {
			return fmt.Errorf("cpuprofile: %w", startErr)
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return runSeated(world, o, t, stdout, stderr)
}

func runSizes(world *mpi.Comm, o options, t timing, stdout, stderr io.Writer) error {
	c := cases[o.name]
	if c.pair && world.Size() != 2 {
		return fmt.Errorf("%s needs exactly 2 ranks, not %d", o.name, world.Size())
	}
	for _, size := range o.sizes {
		b := &bench{
			options: o, timing: t,
			world: world, rank: world.Rank(), ranks: world.Size(),
			words:  size / wordSize,
			stdout: stdout, stderr: stderr,
		}
		if err := c.run(b); err != nil {
			return fmt.Errorf("%s: %w", o.label, err)
		}
		if err := b.freeBuffers(); err != nil {
			return err
		}
	}
	return nil
}

func startProfile(path string) (stop func() error, err error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}

// size returns the payload size in bytes.
func (b *bench) size() int { return b.words * wordSize }

func (b *bench) report(value float64, unit string) error {
	if b.rank != 0 {
		return nil
	}
	_, err := fmt.Fprintf(b.stdout, "%s size=%d ranks=%d threads=%d %.4f %s\n",
		b.label, b.size(), b.ranks, b.threads, value, unit)
	return err
}
