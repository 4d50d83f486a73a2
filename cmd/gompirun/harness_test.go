package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/launch"
)

// The test binary also plays the launcher and the ranks, by its first argument.
const asLauncher, asRank = "as-launcher", "as-rank"

const watchdog = 60 * time.Second

var self string

func TestMain(m *testing.M) {
	if status, ok := launch.Resume(); ok {
		os.Exit(status)
	}
	self, _ = os.Executable()
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case asLauncher:
			os.Exit(run(os.Args[2:]))
		case asRank:
			if err := rank(os.Args[2]); err != nil {
				fmt.Println("saw", err)
				os.Exit(1)
			}
			os.Exit(0)
		}
	}
	// Under nohup, launchers would otherwise inherit an ignored SIGHUP.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(m.Run())
}

// rank joins the job and acts out a script. Rank 1 is the one that misbehaves.
func rank(script string) error {
	job, err := bootstrap.Join(os.Environ(), bootstrap.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = job.Leave() }()
	info := job.Info()
	cards, err := job.Exchange([]byte(strconv.Itoa(info.Rank)))
	if err != nil {
		return err
	}
	if script == "hello" {
		if err := job.Broadcast(nil); err != nil {
			return err
		}
		for range info.Size - 1 {
			if e := <-job.Events(); e.Failure != nil {
				return e.Failure
			}
		}
		fmt.Printf("%s of %d\n", cards[info.Rank], len(cards))
		return nil
	}
	if script == "compute" {
		fmt.Println("ready")
		time.Sleep(watchdog)
	}
	// After a second exchange, all ranks are past the first.
	if _, err := job.Exchange(nil); err != nil {
		return err
	}
	if info.Rank == 1 {
		misbehave(job, script)
	}
	return (<-job.Events()).Failure
}

func misbehave(job bootstrap.Job, how string) {
	switch how {
	case "panic":
		go panic("boom")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "exit0":
		_ = syscall.Exec("/bin/sh", []string{"sh", "-c", "exit 0"}, nil)
	case "exit3":
		os.Exit(3)
	case "abort7", "abort256":
		code, _ := strconv.Atoi(strings.TrimPrefix(how, "abort"))
		job.Fail(bootstrap.Failure{Rank: 1, Code: code, Cause: "gave up"})
		os.Exit(9)
	}
}

// A launcher is one run of gompirun, in a process group of its own.
type launcher struct {
	*exec.Cmd
	t              *testing.T
	tmp            string
	stdout, stderr strings.Builder
	// alive ends when all processes that inherited its other end have.
	alive *os.File
}

func gompirun(t *testing.T, args ...string) *launcher {
	l := &launcher{Cmd: exec.Command(self, append([]string{asLauncher}, args...)...), t: t, tmp: t.TempDir()}
	l.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=", "GOTMPDIR=", "TMPDIR="+l.tmp, "SELF="+self)
	l.Stdout, l.Stderr = &l.stdout, &l.stderr
	l.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	l.WaitDelay = 5 * time.Second
	return l
}

func (l *launcher) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(l.t, err)
	require.NoError(l.t, r.SetReadDeadline(time.Now().Add(watchdog)))
	l.t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func (l *launcher) start() {
	var held *os.File
	l.alive, held = l.pipe()
	defer held.Close()
	l.ExtraFiles = []*os.File{held}
	require.NoError(l.t, l.Start())
	timer := time.AfterFunc(watchdog, func() { _ = l.Process.Kill() })
	l.t.Cleanup(func() { timer.Stop(); _ = l.Process.Kill() })
}

// startAndRead starts the job and returns its first lines of output.
func (l *launcher) startAndRead(count int) (lines []string, rest *os.File) {
	r, w := l.pipe()
	defer w.Close()
	l.Stdout = w
	l.start()
	for scanner := bufio.NewScanner(r); len(lines) < count; lines = append(lines, scanner.Text()) {
		require.True(l.t, scanner.Scan(), "output ends after %q", lines)
	}
	return lines, r
}

// wait returns the exit status, having checked that nothing is left behind.
func (l *launcher) wait() int {
	l.t.Helper()
	if err := l.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		require.NoError(l.t, err)
	}
	l.requireGone()
	files, err := os.ReadDir(l.tmp)
	require.NoError(l.t, err)
	require.Empty(l.t, files)
	return l.ProcessState.ExitCode()
}

func (l *launcher) requireGone() {
	l.t.Helper()
	require.NoError(l.t, l.alive.SetReadDeadline(time.Now().Add(5*time.Second)))
	_, err := l.alive.Read(make([]byte, 1))
	require.Equal(l.t, io.EOF, err, "processes remain")
}

func (l *launcher) run() int {
	l.t.Helper()
	l.start()
	return l.wait()
}

// succeed runs the job and returns its lines of output.
func (l *launcher) succeed() []string {
	l.t.Helper()
	status := l.run()
	require.Zero(l.t, status, l.stderr.String())
	return strings.Split(strings.TrimSuffix(l.stdout.String(), "\n"), "\n")
}
