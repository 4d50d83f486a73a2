//go:build cluster && linux

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/test/twohosts"
)

// bin holds gompirun, cg, hello and, as rank, this binary.
var bin string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "rank" {
		rankMain(os.Args[1], os.Args[2:])
		return
	}
	bin = must(os.MkdirTemp("", "gompi-cluster-"))
	defer os.RemoveAll(bin)
	m.Run()
}

var install = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", bin, "../../cmd/gompirun", "../../examples/cg", "../../examples/hello")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return os.Symlink(must(os.Executable()), filepath.Join(bin, "rank"))
})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A bed is two hosts with the programs in their PATH.
type bed struct {
	*twohosts.Bed
	t *testing.T
}

func newBed(t *testing.T) bed {
	b := bed{twohosts.New(t), t}
	require.NoError(t, install())
	require.NoError(t, os.Symlink(bin, b.Path("bin")))
	return b
}

// A job is one or more commands on a bed.
type job struct {
	bed
	// dir holds its output and its ranks' marks.
	dir      string
	commands []*exec.Cmd
	statuses chan int
}

// newJob prepares a job in a subtest of the bed's test, or in that itself.
func (b bed) newJob(t *testing.T) *job {
	b.t = t
	j := &job{bed: b, dir: must(os.MkdirTemp(b.Dir, "job")), statuses: make(chan int, 16)} //nolint:usetesting // The hosts must see it.
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("output:\n%s\nprocesses: %q", j.output(), j.processes())
		}
	})
	return j
}

// start adds a command, which may begin with variables.
func (j *job) start(h *twohosts.Host, args ...string) *job {
	return j.startCommand(h.Command(args...))
}

func (j *job) startCommand(cmd *exec.Cmd) *job {
	j.t.Helper()
	out := must(os.OpenFile(filepath.Join(j.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer out.Close()
	cmd.Env = append(cmd.Env, marksVariable+"="+j.dir)
	cmd.Stdout, cmd.Stderr = out, out
	require.NoError(j.t, cmd.Start())
	j.commands = append(j.commands, cmd)
	go func() {
		if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			j.statuses <- -1
			return
		}
		j.statuses <- cmd.ProcessState.ExitCode()
	}()
	return j
}

func (j *job) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.dir, name))
	return string(text)
}

// setpgidWarning is what Open MPI's mpirun prints when it loses a race with its own child.
var setpgidWarning = regexp.MustCompile(`(?m)^.*plm:ssh: Warning: setpgid.*\n`)

func (j *job) output() string { return setpgidWarning.ReplaceAllString(j.read("output"), "") }

func (j *job) until(what string, done func() bool) {
	j.t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		require.Less(j.t, time.Since(start), twohosts.Watchdog, "waiting for %s", what)
	}
}

// mark waits for a rank to leave one, and returns its text.
func (j *job) mark(name string, rank int) string {
	j.t.Helper()
	name = fmt.Sprint(name, rank)
	j.until(name, func() bool { return strings.HasSuffix(j.read(name), "\n") })
	return strings.TrimSpace(j.read(name))
}

// processes lists ranks and gompirun's processes, on both hosts.
func (j *job) processes() (lines []string) {
	for _, h := range j.Hosts() {
		lines = slices.AppendSeq(lines, maps.Values(h.Processes()))
	}
	return slices.DeleteFunc(lines, func(line string) bool {
		program, _, _ := strings.Cut(line, " ")
		return !slices.Contains([]string{"rank", "cg", "hello", "gompirun", "gompi-supervisor", "gompi-agent", "9", "sleep"}, filepath.Base(program))
	})
}

func (j *job) requireGone() {
	j.t.Helper()
	j.until("all processes to end", func() bool { return len(j.processes()) == 0 })
}

// wait returns the first exit status that is not zero, once nothing is left running.
func (j *job) wait() (status int) {
	j.t.Helper()
	j.until("the launcher to end", func() bool { return len(j.statuses) == len(j.commands) })
	for range j.commands {
		if s := <-j.statuses; status == 0 {
			status = s
		}
	}
	j.requireGone()
	return status
}

func (j *job) succeed() string {
	j.t.Helper()
	require.Zero(j.t, j.wait(), "exit status")
	return j.output()
}

// kill kills the host's first process whose command line starts with prefix.
func (j *job) kill(h *twohosts.Host, prefix string) {
	j.t.Helper()
	processes := h.Processes()
	for _, pid := range slices.Sorted(maps.Keys(processes)) {
		if strings.HasPrefix(processes[pid], prefix) {
			h.Shell(fmt.Sprint("kill -KILL ", pid))
			return
		}
	}
	require.FailNow(j.t, "no such process", "%s among %v", prefix, processes)
}
