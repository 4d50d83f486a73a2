//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// An ending is a way to end a launcher from outside.
type ending struct {
	name    string
	target  func(front, supervisor int) int
	signals []syscall.Signal
	status  int // -1 if the front is killed.
}

func toFront(front, _ int) int           { return front }
func toGroup(front, _ int) int           { return -front }
func toSupervisor(_, supervisor int) int { return supervisor }

var endings = []ending{
	{"SIGINT", toFront, []syscall.Signal{syscall.SIGINT}, 130},
	{"two SIGINTs", toFront, []syscall.Signal{syscall.SIGINT, syscall.SIGINT}, 130},
	{"SIGTERM", toFront, []syscall.Signal{syscall.SIGTERM}, 143},
	{"SIGHUP", toFront, []syscall.Signal{syscall.SIGHUP}, 129},
	{"SIGKILL", toFront, []syscall.Signal{syscall.SIGKILL}, -1},
	{"SIGINT to the group", toGroup, []syscall.Signal{syscall.SIGINT}, 130},
	{"SIGKILL to the group", toGroup, []syscall.Signal{syscall.SIGKILL}, -1},
	{"SIGKILL to the supervisor", toSupervisor, []syscall.Signal{syscall.SIGKILL}, 137},
}

func (e ending) apply(l *launcher, supervisor string) {
	pid, err := strconv.Atoi(supervisor)
	require.NoError(l.t, err)
	for _, sig := range e.signals {
		require.NoError(l.t, syscall.Kill(e.target(l.Process.Pid, pid), sig))
	}
}

func (e ending) check(l *launcher) {
	l.t.Helper()
	l.requireGone()
	assert.Equal(l.t, e.status, l.wait(), e.name)
	if e.status != -1 && e.status != 137 {
		assert.Contains(l.t, l.stderr.String(), "gompirun: received "+unix.SignalName(e.signals[0]), e.name)
	}
}

// Each job has a rank that is direct, one under a wrapper, one that is stopped
// and ignores signals, and one whose child has left both session and parent.
func TestNoOrphans(t *testing.T) {
	t.Parallel()
	const script = `echo $PPID; case $GOMPI_RANK in
		0) exec "$SELF" as-rank compute;;
		1) "$SELF" as-rank compute; true;;
		2) trap '' INT TERM HUP; sleep 60 & kill -STOP $!; "$SELF" as-rank compute; true;;
		3) (setsid sleep 60 &); exec "$SELF" as-rank compute;;
		esac`
	var checks []func()
	for _, e := range endings {
		l := gompirun(t, "-n", "4", "sh", "-c", script)
		lines, _ := l.startAndRead(8)
		e.apply(l, slices.Min(lines))
		checks = append(checks, func() { e.check(l) })
	}
	for _, check := range checks {
		check()
	}
}

func TestEndedBuildLeavesNothing(t *testing.T) {
	tools := writeFiles(t, map[string]string{"go": "#!/bin/sh\n: >$GOTMPDIR/a; : >$TMPDIR/b; sleep 60 & echo $PPID >&3; wait\n"})
	for _, e := range endings {
		l := gompirun(t, ".")
		l.Env = append(l.Env, "PATH="+tools+":"+os.Getenv("PATH"))
		l.start()
		supervisor, err := bufio.NewReader(l.alive).ReadString('\n')
		require.NoError(t, err)
		e.apply(l, strings.TrimSpace(supervisor))
		e.check(l)
	}
}

func TestSuccessfulJobLeavesNothing(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"done"}, gompirun(t, "sh", "-c", "setsid sleep 60 & echo done").succeed())
}

func TestInheritedChildIsSpared(t *testing.T) {
	l := gompirun(t)
	l.Path, l.Args = "/bin/sh", []string{"sh", "-c",
		`exec 4<&0; cat <&4 2>&- 3>&- & exec "$SELF" as-launcher sh -c 'kill -KILL $PPID' </dev/null`}
	stdin, err := l.StdinPipe()
	require.NoError(t, err)
	_, stdout := l.startAndRead(0)
	l.requireGone()
	fmt.Fprintln(stdin, "alive")
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	assert.Equal(t, "alive\n", line)
	assert.Equal(t, 137, l.wait())
}

func TestBinding(t *testing.T) {
	var set unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &set))
	var two []string
	for cpu := 0; len(two) < min(2, runtime.NumCPU()); cpu++ {
		if set.IsSet(cpu) {
			two = append(two, strconv.Itoa(cpu))
		}
	}
	both := len(two)
	shares := func(flags ...string) []string {
		l := gompirun(t, append(flags, "sh", "-c", "echo $(nproc) $GOMAXPROCS")...)
		l.Path, l.Args = "/usr/bin/env", append([]string{"env", "taskset", "-c", strings.Join(two, ",")}, l.Args...)
		return l.succeed()
	}
	each := func(ranks, cpus, procs int) []string { return slices.Repeat([]string{fmt.Sprint(cpus, procs)}, ranks) }
	assert.Equal(t, each(1, both, 2), shares("-n", "1"))
	assert.Equal(t, each(2, 1, 2), shares("-n", "2"))
	assert.Equal(t, each(3, both, 2), shares("-n", "3"))
	assert.Equal(t, each(2, both, 2), shares("-n", "2", "-bind", "none"))
	assert.Equal(t, each(2, 1, 7), shares("-n", "2", "-x", "GOMAXPROCS=7"))
}

func TestTerminal(t *testing.T) {
	testTerminal(t, gompirun(t, "-n", "2", "sh", "-c", "[ $GOMPI_RANK = 1 ] || stty tostop; "+askName))
	testTerminal(t, overSSH(t, "-host", "a,b", "sh", "-c", askName))
}

const askName = `if [ $GOMPI_RANK = 0 ]; then printf 'name? '; read name; echo "hello $name!"; read more; else exec sleep 60; fi`

func testTerminal(t *testing.T, l *launcher) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	tty, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	l.Stdin, l.Stdout, l.Stderr = tty, tty, tty
	l.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	l.start()
	tty.Close()
	screen := bufio.NewReader(master)
	expect := func(want string) {
		for seen := ""; !strings.HasSuffix(seen, want); {
			c, err := screen.ReadByte()
			require.NoError(t, err, "no %q in %q", want, seen)
			seen += string(c)
		}
	}
	expect("name? ")
	fmt.Fprint(master, "world\n")
	expect("hello world!")
	fmt.Fprint(master, "\x03")
	expect("gompirun: received SIGINT")
	assert.Equal(t, 130, l.wait())
}
