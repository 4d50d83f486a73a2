package mpitest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/launch"
)

// The test binary learns its role from these flags.
var (
	dirFlag     = flag.String("mpitest.dir", "", "internal: the directory that a job's ranks share")
	ranksFlag   = flag.Int("mpitest.launch", 0, "internal: launch this many ranks of the remaining arguments")
	timeoutFlag = flag.Duration("mpitest.timeout", 0, "internal: the launcher's timeout")
)

func isLauncher() bool { return *ranksFlag > 0 }
func isRank() bool     { return *dirFlag != "" }

func asLauncher() int {
	return launch.Run(launch.Config{
		Programs: []launch.Program{{Command: flag.Args(), Ranks: *ranksFlag}}, Bind: true, TagOutput: true, Timeout: *timeoutFlag,
	})
}

// passed is what a rank prints last, which shows that it found its subtest.
const passed = "mpitest: rank passed"

// logged starts a line for the test's log.
const logged = "mpitest: log: "

// launchRanks runs the subtest t again in each process of a job.
func launchRanks(t *testing.T, ranks int, patience time.Duration) {
	self, err := os.Executable()
	require.NoError(t, err)
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// The ranks' own watchdogs come first, because they can say more.
	cmd := exec.Command(self, "-mpitest.launch="+strconv.Itoa(ranks), "-mpitest.timeout="+(2*patience).String(), "--",
		self, "-mpitest.dir="+t.TempDir(), "-test.run="+strings.Join(levels, "/"))
	// The race detector would otherwise delay every exit by a second.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for line := range strings.Lines(string(output)) {
		if _, text, ok := strings.Cut(line, logged); ok {
			t.Log(strings.TrimSpace(text))
		}
	}
	require.Equal(t, ranks, strings.Count(string(output), passed), "ranks that ran the test:\n%s", output)
}

func (j Job) asRank(t *testing.T, b Backend, patience time.Duration, body Body) {
	rank, err := strconv.Atoi(os.Getenv("GOMPI_RANK"))
	require.NoError(t, err)
	opts := slices.Concat(b.options(), j.Options)
	if j.RankOptions != nil {
		opts = append(opts, j.RankOptions(rank)...)
	}
	if rank != 0 {
		j.Closed = nil
	}
	guard(t, patience, func(w *watchdog) {
		env, err := mpi.Init(opts...)
		require.NoError(t, err)
		defer func() { j.checkClosed(t, env.Close()) }()
		assert.Equal(t, b.Transport, env.Engine().Transport(0))
		w.watch(env.World())
		body(&T{Backend: b, t: t, world: env.World(), dir: *dirFlag}, env.World())
	})
	if !t.Failed() {
		fmt.Println(passed)
	}
}
