//go:build cluster && linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// This file is the ranks' side. They report through marks: files, which neither a
// partition nor a dying launcher can lose.

const marksVariable = "TEST_MARKS"

func setMark(name string, rank int, text ...any) {
	path := filepath.Join(os.Getenv(marksVariable), fmt.Sprint(name, rank))
	if err := os.WriteFile(path, fmt.Appendln(nil, text...), 0o600); err != nil {
		panic(err)
	}
}

func awaitMark(name string) {
	for path := filepath.Join(os.Getenv(marksVariable), name); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return
		}
	}
}

func rankMain(program string, args []string) {
	mpi.Main(func(world *mpi.Comm) error {
		setMark("ready", world.Rank(), must(os.Hostname()), os.Getpid())
		return map[string]func(*mpi.Comm, []string) error{"wait": wait, "compute": compute, "early": early}[program](world, args)
	})
}

// In wait, no two ranks ever connect. The rank that the argument names is deaf to
// gompi and to SIGTERM, and the others wait for a message that never comes.
func wait(world *mpi.Comm, args []string) error {
	signal.Ignore(syscall.SIGTERM)
	if args[0] == strconv.Itoa(world.Rank()) {
		time.Sleep(time.Hour)
	}
	_, err := mpi.Recv[byte](world, nil, mpi.AnySource, 0)
	if p, ok := errors.AsType[*mpi.PeerError](err); ok && errors.Is(err, mpi.ErrFailed) {
		setMark("saw", world.Rank(), p.Peer, err)
	}
	return err
}

// In compute, ranks 0 and 3 keep their processors from gompi until the test lets go.
func compute(world *mpi.Comm, _ []string) error {
	if world.Rank()%3 == 0 {
		ctx, stop := context.WithCancel(context.Background())
		go func() { awaitMark("enough"); stop() }()
		for ctx.Err() == nil { //nolint:revive // It computes.
		}
	}
	return world.Barrier()
}

// In early, rank 0 closes first. The others then need the control channel to learn
// that rank 3 has closed too, or has given up.
func early(world *mpi.Comm, args []string) error {
	closes := func(rank int) error {
		if _, err := mpi.Recv[byte](world, nil, rank, 0); !errors.Is(err, mpi.ErrClosed) {
			return fmt.Errorf("waiting for rank %d: %w", rank, err)
		}
		return nil
	}
	if world.Rank() == 0 {
		return nil
	}
	if err := closes(0); err != nil {
		return err
	}
	if world.Rank() != 3 {
		return closes(3)
	}
	if args[0] == "abort" {
		return world.Abort(7)
	}
	return nil
}
