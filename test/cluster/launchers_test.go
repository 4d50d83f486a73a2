//go:build cluster && linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/test/twohosts"
)

// silence is the shortest limit that there is.
const silence = 4 * time.Second

// A launcher starts ranks 0 and 1 on n1, and 2 and 3 on n2.
type launcher struct {
	name    string
	command string // Empty if each rank is started with plain variables.
	slurm   bool
	// process starts the command line of the launcher's main process.
	process string
	// hasty is set if it kills the other ranks as soon as one dies.
	hasty bool
}

// peer returns the path of a program of another MPI's, as .ci/cluster installs them.
func peer(path string) string { return filepath.Join(must(os.UserCacheDir()), "gompi-peers", path) }

func launchers() []launcher {
	hydra, mpirun := peer("mpich5/bin/mpiexec"), peer("openmpi/bin/mpirun")
	return []launcher{
		{name: "gompirun-ssh", command: "gompirun -host n1:2,n2:2", process: "gompirun"},
		{name: "gompirun-slurm", command: "salloc --quiet -N2 -n4 gompirun", process: "gompirun", slurm: true},
		{name: "srun", command: "srun --mpi=none -N2 -n4", process: "srun", slurm: true},
		{name: "srun-pmi2", command: "srun --mpi=pmi2 -N2 -n4", process: "srun", slurm: true},
		{name: "srun-pmix", command: "srun --mpi=pmix -N2 -n4", process: "srun", slurm: true, hasty: true},
		{name: "hydra", command: hydra + " -hosts n1:2,n2:2 -n 4", process: hydra, hasty: true},
		{name: "mpirun", command: mpirun + " --allow-run-as-root --bind-to none -x GOMPI_SILENCE -x " + marksVariable + " -H n1:2,n2:2 -n 4",
			process: peer("openmpi/bin/prterun"), hasty: true},
		{name: "variables"},
	}
}

func (l launcher) newBed(t *testing.T) bed {
	b := newBed(t)
	if program, _, _ := strings.Cut(l.command, " "); filepath.IsAbs(program) {
		twohosts.Need(t, program)
	}
	if l.slurm {
		b.StartSlurm()
	} else if l.command != "" {
		b.StartSSH()
	}
	return b
}

func (l launcher) start(t *testing.T, b bed, program string, args ...string) *job {
	if l.slurm {
		b.ClearSlurm()
	}
	j := b.newJob(t)
	limit, command := []string{"GOMPI_SILENCE=" + silence.String()}, append([]string{b.Path("bin/" + program)}, args...)
	if l.command != "" {
		return j.start(b.N1, slices.Concat(limit, strings.Fields(l.command), command)...)
	}
	for rank := 3; rank >= 0; rank-- {
		place := fmt.Sprint("GOMPI_SIZE=4 GOMPI_ADDRESS=n1:7000 GOMPI_SECRET=sixteen-or-more-characters GOMPI_RANK=", rank)
		j.start(b.Hosts()[rank/2], slices.Concat(limit, strings.Fields(place), command)...)
	}
	return j
}

// ready waits for all ranks to have joined, and returns their process ids.
func (j *job) ready() (pids []string) {
	j.t.Helper()
	for rank := range 4 {
		host, pid, _ := strings.Cut(j.mark("ready", rank), " ")
		require.Equal(j.t, j.Hosts()[rank/2].Name, host)
		pids = append(pids, pid)
	}
	return pids
}

func requireZeta(t *testing.T, output string) {
	t.Helper()
	assert.Equal(t, 1, strings.Count(output, "zeta = 8.59717750786"), output)
}

func TestLaunchers(t *testing.T) {
	for _, l := range launchers() {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			b := l.newBed(t)
			t.Run("cg", func(t *testing.T) { requireZeta(t, l.start(t, b, "cg").succeed()) })
			t.Run("rank 0 closes first", func(t *testing.T) { assert.Empty(t, l.start(t, b, "rank", "early", "close").succeed()) })
			t.Run("abort", func(t *testing.T) {
				j := l.start(t, b, "rank", "early", "abort")
				assert.Equal(t, 7, j.wait())
				assert.Contains(t, j.output(), "rank 3")
			})
			for _, victim := range []int{3, 0} {
				t.Run(fmt.Sprint("rank ", victim, " dies"), func(t *testing.T) { l.testDeath(t, b, victim) })
			}
			if l.process != "" {
				t.Run("launcher is killed", func(t *testing.T) { l.testKilledLauncher(t, b) })
			}
			if long || l.name == "gompirun-ssh" || l.name == "variables" {
				t.Run("busy and stopped ranks live", func(t *testing.T) { l.testPatience(t, b) })
			}
			t.Run("partition", func(t *testing.T) { l.testPartition(t, b) })
		})
	}
}

func (l launcher) testDeath(t *testing.T, b bed, victim int) {
	j := l.start(t, b, "rank", "wait", "1")
	b.Hosts()[victim/2].Shell("kill -KILL " + j.ready()[victim])
	assert.NotZero(t, j.wait())
	if !l.hasty {
		assert.Contains(t, j.output(), fmt.Sprint("rank ", victim, ": "))
		for _, rank := range []int{2, 3 - victim} {
			assert.Regexp(t, fmt.Sprint("^", victim, " "), j.mark("saw", rank))
		}
	}
}

func (l launcher) testKilledLauncher(t *testing.T, b bed) {
	j := l.start(t, b, "rank", "wait", "2")
	j.ready()
	j.kill(b.N1, l.process)
	j.wait()
}

func (l launcher) testPatience(t *testing.T, b bed) {
	j := l.start(t, b, "rank", "compute")
	pids := j.ready()
	b.N2.Shell("kill -STOP " + pids[2])
	time.Sleep(silence * 3 / 2)
	b.N2.Shell("kill -CONT " + pids[2])
	require.NoError(t, os.WriteFile(filepath.Join(j.dir, "enough"), nil, 0o600))
	assert.Empty(t, j.succeed())
}

// testPartition comes last, since other launchers may hang on it.
func (l launcher) testPartition(t *testing.T, b bed) {
	j := l.start(t, b, "rank", "wait", "3")
	j.ready()
	b.Cut()
	for rank := range 2 {
		assert.Regexp(t, `^[23] .*its host .*has stopped answering \(GOMPI_SILENCE=4s\)`, j.mark("saw", rank))
	}
	assert.Regexp(t, `^0 .*has stopped answering|^-1 .*lost the connection to gompirun`, j.mark("saw", 2))
	j.requireGone()
}

func TestHostVanishes(t *testing.T) {
	t.Parallel()
	for _, l := range launchers() {
		if !long && l.name != "gompirun-ssh" && l.name != "variables" {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			b := l.newBed(t)
			j := l.start(t, b, "rank", "wait", "1")
			j.ready()
			b.N2.Vanish()
			assert.Regexp(t, `^[23] .*has stopped answering`, j.mark("saw", 0))
			j.requireGone()
		})
	}
}

// Of the three leaders, rank 64 has its group on the other host, and rank 128 is there.
func TestLargeJob(t *testing.T) {
	twohosts.Need(t, peer("mpich5/bin/mpiexec"))
	b := newBed(t)
	b.StartSSH()
	const ranks = 130
	start := func(args ...string) *job {
		hydra := []string{"GOMPI_SILENCE=" + silence.String(), peer("mpich5/bin/mpiexec"), "-hosts", "n1:65,n2:65", "-n", fmt.Sprint(ranks)}
		return b.newJob(t).start(b.N1, append(hydra, args...)...)
	}
	assert.Equal(t, ranks, strings.Count(start("hello").succeed(), "hello from rank"))
	if long {
		j := start("rank", "wait", "100")
		for rank := range ranks {
			j.mark("ready", rank)
		}
		b.Cut()
		for _, rank := range []int{1, 64, 65, 129} {
			assert.Contains(t, j.mark("saw", rank), "has stopped answering")
		}
		j.requireGone()
	}
}
