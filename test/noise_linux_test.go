package test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/noise/watch"
	"github.com/gompi/gompi/internal/systest"
	"github.com/gompi/gompi/profile"
)

// A rival has several threads, so that it stands out on a loaded machine.
const rivalThreads = 4

const contestBegins, rivalRuns, contestEnds mark = "contest-begins", "rival-runs", "contest-ends"

// enterContest ties the calling goroutine to the first CPU that its parent may use.
func enterContest() {
	var cpus, first unix.CPUSet
	check(unix.SchedGetaffinity(os.Getppid(), &cpus))
	for cpu := 0; first.Count() == 0; cpu++ {
		if cpus.IsSet(cpu) {
			first.Set(cpu)
		}
	}
	runtime.LockOSThread()
	check(unix.SchedSetaffinity(0, &first))
}

var rival = defineMain("rival", func([]string) {
	runtime.GOMAXPROCS(rivalThreads + 1)
	contestBegins.await()
	for i := range rivalThreads {
		go func() {
			enterContest()
			for rivalRuns.of(i).set(); ; {
				threadTime()
			}
		}()
	}
	contestEnds.await()
})

// In contended, the last rank computes for 30 ms beside the rival. Then the job ends, by
// a failure if there is an argument.
var contended = define("contended", func(world *mpi.Comm, args []string) error {
	if world.Rank() == world.Size()-1 {
		contestBegins.set()
		for i := range rivalThreads {
			rivalRuns.of(i).await()
		}
		enterContest()
		for start := threadTime(); threadTime()-start < 30*time.Millisecond; {
			continue
		}
		if contestEnds.set(); len(args) > 0 {
			world.Channel().Engine().Abort(3, args[0]) //nolint:errcheck // The status tells.
			time.Sleep(watchdog)                       // It never closes.
		}
	}
	return world.Barrier()
})

func threadTime() time.Duration {
	var t unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t))
	return time.Duration(t.Nano())
}

// rivalName is this run's own, since a report sums processes that share a name.
var rivalName = fmt.Sprint("rival-", os.Getpid())

// withRival starts a rival for the job, and returns its process id.
func (j *job) withRival() int {
	path := filepath.Join(j.t.TempDir(), rivalName)
	require.NoError(j.t, os.Symlink(self, path))
	return command(j.t, path, rival).with(marksVariable + "=" + j.marks).start().Process.Pid
}

// named matches the line of a report that blames a rival for a rank's delay.
func named(rank, rival int) string {
	return fmt.Sprintf(`\n  rank %d on \S+: \S+s in \S+s; preempted by .*%s \(pid %d\) [\d.]+m?s`, rank, rivalName, rival)
}

func needEBPF(t *testing.T) {
	if err := watch.Probe(); err != nil {
		systest.Need(t, err)
	}
}

func TestNoiseNamesARival(t *testing.T) {
	needEBPF(t)
	dir := t.TempDir()
	j := gompirun(t, 2, "auto", "-noise", "-profile", dir, self, contended)
	pid := j.withRival()
	j.succeed()
	assert.Regexp(t, named(1, pid), j.out.String())

	file := must(os.Open(filepath.Join(dir, "profile.json")))
	defer file.Close()
	assert.True(t, slices.ContainsFunc(must(profile.Read(file)).Ranks[1].Noise, func(in profile.Intruder) bool {
		return in.PID == pid && in.Command == rivalName && in.Time > 0
	}))
}

func TestNoiseOfAFailedJobOnOtherHosts(t *testing.T) {
	needEBPF(t)
	j := gompirun(t, 2, "auto", "-noise", "-ssh", loginHere(t), "-host", "a,b", self, contended, "gave up")
	pid := j.withRival()
	assert.Equal(t, 3, j.run())
	assert.Regexp(t, named(1, pid), j.out.String())
}

func TestNoiseWithoutPrivilege(t *testing.T) {
	needSeccomp(t)
	j := gompirun(t, 2, "auto", "-noise", self, contended).confined("no-bpf")
	j.withRival()
	j.succeed()
	assert.Regexp(t, `\n  rank 1 on \S+: [\d.]+m?s in \S+s\n`, j.out.String())
	assert.Contains(t, j.out.String(), "ranks 0-1: who took the cores is unknown: eBPF needs root")
}

// Each rank starts a gompirun as its watcher, and rank 0 prints the report.
func TestNoiseUnderAnotherLauncher(t *testing.T) {
	needEBPF(t)
	common := []string{"GOMPI_NOISE=1", "GOMPI_ADDRESS=" + freeAddress(t), "GOMPI_SIZE=2", "GOMPI_SECRET=" + strings.Repeat("s", 32)}
	first := command(t, self, contended).with(common...).with("GOMPI_RANK=0", "PATH=")
	second := command(t, self, contended).with(common...).with("GOMPI_RANK=1", "PATH="+bin)
	pid := second.withRival()
	first.start()
	assert.Empty(t, second.succeed())
	require.Zero(t, first.wait())
	assert.Regexp(t, named(1, pid), first.out.String())
	assert.Contains(t, first.out.String(), "rank 0: who took the cores is unknown: that takes gompirun, which is not in PATH\n")
}

var noisyGoroutines = defineMain("noisy-goroutines", func([]string) { check(mpi.Run(3, (*mpi.Comm).Barrier, mpi.WithNoise(true))) })

func TestNoiseOfGoroutineRanks(t *testing.T) {
	t.Parallel()
	lines := command(t, self, noisyGoroutines).with("PATH=").succeed()
	require.Len(t, lines, 3)
	assert.Regexp(t, `^  rank 0 on \S+: \S+s in \S+s$`, lines[1])
}
