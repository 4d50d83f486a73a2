// Package mpitest runs one test body as the ranks of a job, over every back end:
// as goroutines, and as processes under the real launcher.
//
// The launcher and the ranks are the test binary itself, so a suite needs no Go
// toolchain where it runs. A rank process runs only its own subtest, along with
// the test's code that leads to it, which therefore must not call [mpi.Init].
// TestMain must call [Main].
//
// Each job has a watchdog, and must leave no goroutine or descriptor behind, so
// tests cannot run in parallel.
//
// Three variables adjust a run:
//
//	MPITEST_BACKENDS  comma-separated names of back ends; by default all
//	MPITEST_SEED      the seed of faults and random programs; by default 1
//	MPITEST_PATIENCE  how long a job may take, such as 5m; by default 30s
package mpitest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/systest"
)

// A Body is one rank's part in a test.
type Body func(t *T, world *mpi.Comm)

// A Job describes the ranks of a test.
type Job struct {
	Ranks   int
	Options []mpi.Option
	// RankOptions, if set, adds options for one rank. Only processes can differ
	// in their options, so it leaves out the other back ends.
	RankOptions func(rank int) []mpi.Option
	// Only, if set, chooses the back ends that the test applies to.
	Only func(Backend) bool
	// Closed, if set, checks what rank 0 reports when it closes. Otherwise, and on
	// the other ranks, closing must succeed.
	Closed func(t *testing.T, err error)
	// Slowness multiplies the watchdog's patience, if it is not zero.
	Slowness int
}

// Run runs body on a number of ranks, as one subtest per back end.
func Run(t *testing.T, ranks int, body Body, opts ...mpi.Option) {
	t.Helper()
	Job{Ranks: ranks, Options: opts}.Run(t, body)
}

// Run runs body on the job's ranks, as one subtest per back end.
func (j Job) Run(t *testing.T, body Body) {
	t.Helper()
	patience := config.patience * time.Duration(max(j.Slowness, 1))
	if config.seating != nil {
		j, body = config.seating.divide(j, body)
	}
	each(t, j.appliesTo, func(t *testing.T, b Backend) {
		switch {
		case !b.Processes:
			j.inProcess(t, b, patience, body)
		case isRank():
			j.asRank(t, b, patience, body)
		default:
			launchRanks(t, j.Ranks, patience)
		}
	})
}

func (j Job) appliesTo(b Backend) bool {
	mixes := b.Placement == nil || j.Ranks > 2 // Two ranks use only one transport.
	return mixes && (j.RankOptions == nil || b.Processes) && (j.Only == nil || j.Only(b))
}

// Each calls f as one subtest per back end whose ranks are goroutines, for tests
// that call [mpi.Run] themselves. Each result of options is good for one job.
func Each(t *testing.T, f func(t *testing.T, options func() []mpi.Option)) {
	t.Helper()
	each(t, InProcess, func(t *testing.T, b Backend) {
		Guard(t, func() { f(t, b.options) })
	})
}

func each(t *testing.T, applies func(Backend) bool, f func(*testing.T, Backend)) {
	for _, b := range config.backends {
		if applies(b) {
			t.Run(b.Name, func(t *testing.T) { f(t, b) })
		}
	}
}

func (j Job) inProcess(t *testing.T, b Backend, patience time.Duration, body Body) {
	dir := t.TempDir()
	guard(t, patience, func(w *watchdog) {
		j.checkClosed(t, mpi.Run(j.Ranks, func(world *mpi.Comm) error {
			w.watch(world)
			body(&T{Backend: b, t: t, world: world, dir: dir}, world)
			return nil
		}, slices.Concat(b.options(), j.Options)...))
	})
}

func (j Job) checkClosed(t *testing.T, err error) {
	switch {
	case t.Failed(): // The job was aborted on that account.
	case j.Closed != nil:
		j.Closed(t, err)
	default:
		assert.NoError(t, err, "the job's outcome")
	}
}

// config is what the variables ask for. Main sets it.
var config struct {
	backends []Backend
	seed     uint64
	patience time.Duration
	// seating is set while a test runs under one.
	seating *Seating
}

// Seed returns the seed of this run.
func Seed() uint64 { return config.seed }

// Main runs the tests, or plays the launcher for one of them, and exits.
func Main(m *testing.M) {
	if err := configure(); err != nil {
		fmt.Fprintln(os.Stderr, "mpitest:", err)
		os.Exit(2)
	}
	flag.Parse()
	if isLauncher() {
		os.Exit(asLauncher())
	}
	os.Exit(m.Run())
}

func configure() (err error) {
	if config.seed, err = strconv.ParseUint(cmp.Or(os.Getenv("MPITEST_SEED"), "1"), 10, 64); err != nil {
		return fmt.Errorf("MPITEST_SEED: %w", err)
	}
	if config.patience, err = time.ParseDuration(cmp.Or(os.Getenv("MPITEST_PATIENCE"), "30s")); err != nil {
		return fmt.Errorf("MPITEST_PATIENCE: %w", err)
	}
	names := strings.FieldsFunc(os.Getenv("MPITEST_BACKENDS"), func(r rune) bool { return r == ',' })
	if config.backends, err = choose(names); err != nil {
		return fmt.Errorf("MPITEST_BACKENDS: %w", err)
	}
	return systest.StartRuntime()
}
