package test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// watchdog is how long a job may take before it counts as hung.
const watchdog = 3 * time.Minute

var (
	// self is the test binary, root the module's directory, and bin where
	// gompirun is installed.
	self, root, bin string
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && programs[os.Args[1]] != nil {
		programs[os.Args[1]](os.Args[2:])
		return
	}
	self, root, bin = must(os.Executable()), must(filepath.Abs("..")), must(os.MkdirTemp("", "gompi-test-"))
	defer os.RemoveAll(bin)
	m.Run()
}

var install = sync.OnceValue(func() error {
	// go test caches results by what the test process itself has read, which
	// must thus include the sources that the go command reads for it.
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return err
	}
	cmd := exec.Command("go", "install", "./cmd/gompirun")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("installing gompirun: %w\n%s", err, out)
	}
	return nil
})

func eachTransport(t *testing.T, test func(t *testing.T, transport string)) {
	for _, transport := range transports() {
		t.Run(transport, func(t *testing.T) { test(t, transport) })
	}
}

// transports lists this system's, best first.
func transports() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// scale picks the quick or the long form of a quantity.
func scale(quick, full int) int {
	if long {
		return full
	}
	return quick
}

// A job is one command, usually gompirun, in a process group of its own.
type job struct {
	*exec.Cmd
	t *testing.T
	// tmp is its TMPDIR, which it must leave empty.
	tmp, marks string
	// out has both outputs, in the order in which they were written.
	out transcript
	// gone is closed once every process of the job has ended.
	gone chan struct{}
}

func command(t *testing.T, path string, args ...string) *job {
	require.NoError(t, install())
	j := &job{Cmd: exec.Command(path, args...), t: t, tmp: t.TempDir(), marks: t.TempDir(), gone: make(chan struct{})}
	j.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GOMPI_") })
	j.with("GORACE=atexit_sleep_ms=0", "GOMAXPROCS=", "GOTMPDIR=", "TMPDIR="+j.tmp, marksVariable+"="+j.marks)
	j.Stdout, j.Stderr = &j.out, &j.out
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return j
}

func gompirun(t *testing.T, ranks int, transport string, program ...string) *job {
	flags := []string{"-n", strconv.Itoa(ranks), "-transport", transport}
	return command(t, filepath.Join(bin, "gompirun"), append(flags, program...)...)
}

// launch prepares a job of one of the test binary's programs.
func launch(t *testing.T, ranks int, transport, program string, args ...string) *job {
	return gompirun(t, ranks, transport, append([]string{self, program}, args...)...)
}

func (j *job) with(variables ...string) *job {
	j.Env = append(j.Env, variables...)
	return j
}

func (j *job) start() *job {
	j.t.Helper()
	// All of the job's processes inherit held.
	alive, held, err := os.Pipe()
	require.NoError(j.t, err)
	defer held.Close()
	j.ExtraFiles = []*os.File{held}
	require.NoError(j.t, j.Start())
	go func() {
		defer close(j.gone)
		defer alive.Close()
		_, _ = io.Copy(io.Discard, alive)
	}()
	// SIGQUIT has the ranks print their stacks.
	timer := time.AfterFunc(watchdog, func() { j.signalGroup(syscall.SIGQUIT) })
	j.t.Cleanup(func() {
		timer.Stop()
		j.signalGroup(syscall.SIGKILL)
		if j.t.Failed() {
			j.t.Logf("output of %q:\n%s", j.Args, j.out.String())
		}
	})
	return j
}

func (j *job) signalGroup(sig syscall.Signal) {
	if !j.ended() {
		_ = syscall.Kill(-j.Process.Pid, sig) // It may be ending.
	}
}

func (j *job) ended() bool {
	select {
	case <-j.gone:
		return true
	default:
		return false
	}
}

func (j *job) set(m mark) {
	require.NoError(j.t, os.WriteFile(filepath.Join(j.marks, string(m)), nil, 0o600))
}

// awaitLines waits for count lines with a prefix, and returns what follows it.
func (j *job) awaitLines(prefix string, count int) []string {
	j.t.Helper()
	until(func() bool { return len(j.out.after(prefix)) >= count || j.ended() })
	lines := j.out.after(prefix)
	require.Len(j.t, lines, count)
	return lines
}

// wait returns the exit status, or -1 after a signal. It requires that no
// process or file remains.
func (j *job) wait() int {
	j.t.Helper()
	select {
	case <-j.gone:
	case <-time.After(watchdog + 10*time.Second):
		require.FailNow(j.t, "processes remain")
	}
	if err := j.Wait(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(j.t, err)
	}
	require.NotContains(j.t, j.out.String(), "SIGQUIT", "the job hung")
	require.NotContains(j.t, j.out.String(), "DATA RACE")
	files, err := os.ReadDir(j.tmp)
	require.NoError(j.t, err)
	require.Empty(j.t, files, "files remain")
	return j.ProcessState.ExitCode()
}

func (j *job) run() int {
	j.t.Helper()
	return j.start().wait()
}

// succeed runs the job and returns its lines of output.
func (j *job) succeed() []string {
	j.t.Helper()
	require.Zero(j.t, j.run(), "exit status")
	return j.out.after("")
}

// A transcript is output that can be read while it grows.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// after returns the rest of each whole line that starts with prefix.
func (s *transcript) after(prefix string) (rests []string) {
	for line := range strings.Lines(s.String()) {
		line, whole := strings.CutSuffix(line, "\n")
		if rest, ok := strings.CutPrefix(line, prefix); ok && whole {
			rests = append(rests, rest)
		}
	}
	return rests
}
