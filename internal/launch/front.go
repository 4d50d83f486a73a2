package launch

import (
	"cmp"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/settings"
)

// A handover is what the front tells the supervisor, through a variable.
type handover struct {
	// lifeline is a socket's descriptor. The front writes the Config and then
	// the number of each signal that it gets, and the socket ends when the front
	// does. The supervisor writes one byte once it has cleaned up.
	lifeline int
	// group is the front's process group, or zero if this PID name space has
	// no name for it. Then all processes simply inherit it.
	group int
	// scratch is the directory for a build. Whoever survives removes it.
	scratch string
}

const handoverVariable, handoverFormat = "GOMPIRUN_SUPERVISOR", "%d %d %q"

func (h handover) entry() string {
	return handoverVariable + "=" + fmt.Sprintf(handoverFormat, h.lifeline, h.group, h.scratch)
}

// takeHandover reports whether this process is a supervisor, and hides the
// handover from its children.
func takeHandover() (h handover, ok bool) {
	if _, err := fmt.Sscanf(os.Getenv(handoverVariable), handoverFormat, &h.lifeline, &h.group, &h.scratch); err != nil {
		return handover{}, false
	}
	os.Unsetenv(handoverVariable)
	syscall.CloseOnExec(h.lifeline)
	return h, true
}

// interruptions returns a channel of the signals that end a job. It leaves
// SIGHUP alone under nohup.
func interruptions() <-chan os.Signal {
	c := make(chan os.Signal, 2)
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(c, syscall.SIGHUP)
	}
	return c
}

// front checks the settings, and runs the supervisor.
func front(cfg Config) int {
	environ := override(os.Environ(), cfg.Environ...)
	for _, warning := range append(cfg.Warnings, settings.Warnings(environ)...) {
		Complain(warning)
	}
	if _, err := settings.Load(environ); err != nil {
		Complain(err.Error())
		return StatusUsage
	}
	return runSupervisor(cfg)
}

func runSupervisor(cfg Config) int {
	status, err := awaitSupervisor(cfg)
	if err != nil {
		Complain(err.Error())
	}
	return status
}

func awaitSupervisor(cfg Config) (int, error) {
	adoptOrphans()
	// A shell that execs the launcher can leave it children of its own.
	var inherited []int
	if reap(nil) {
		inherited = descendants(nil)
	}
	scratch, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()), "gompirun-"+rand.Text()))
	if err != nil {
		return statusFailure, err
	}
	signals := interruptions()
	stdin, feed, err := supervisorInput(cfg)
	if err != nil {
		return statusFailure, err
	}
	supervisor, lifeline, err := startSupervisor(scratch, stdin)
	if err != nil {
		return statusFailure, fmt.Errorf("starting the supervisor: %w", err)
	}
	go feed()
	go func() {
		_ = gob.NewEncoder(lifeline).Encode(cfg) // The wait below sees its death.
		for sig := range signals {
			_, _ = lifeline.Write([]byte{byte(sig.(syscall.Signal))})
		}
	}()
	var ws syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(supervisor, &ws, 0, nil); err != syscall.EINTR {
			break
		}
	}
	status, cause := describe(ws)
	if n, _ := lifeline.Read(make([]byte, 1)); n == 1 {
		return status, nil
	}
	killAll(nil, func() []int { return descendants(inherited) })
	os.RemoveAll(scratch)
	return max(status, statusFailure), fmt.Errorf("supervisor: %s", cause)
}

// supervisorInput returns the supervisor's standard input, and what the front must
// run to feed it. A terminal is read for an agent by the front, to which job
// control applies, and only while the job is in the foreground.
func supervisorInput(cfg Config) (fd uintptr, feed func(), err error) {
	if !isTerminal(os.Stdin) || !cfg.SpansHosts() {
		return 0, func() {}, nil
	}
	r, w, err := os.Pipe()
	return r.Fd(), func() {
		const pause = 100 * time.Millisecond
		r.Close()
		defer w.Close()
		signal.Ignore(syscall.SIGTTIN) // A read in the background then gives EIO.
		for {
			if _, err := io.Copy(w, os.Stdin); !errors.Is(err, syscall.EIO) {
				return
			}
			time.Sleep(pause)
		}
	}, err
}

func startSupervisor(scratch string, stdin uintptr) (pid int, lifeline *os.File, err error) {
	self, err := Executable()
	if err != nil {
		return 0, nil, err
	}
	// The supervisor's end keeps its number, so as not to displace a
	// descriptor that the user passes to the ranks.
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, nil, err
	}
	defer syscall.Close(ends[1])
	syscall.CloseOnExec(ends[0])
	lifeline = os.NewFile(uintptr(ends[0]), "lifeline")
	h := handover{lifeline: ends[1], group: syscall.Getpgrp(), scratch: scratch}
	pid, err = syscall.ForkExec(self, append([]string{"gompi-supervisor"}, os.Args[1:]...), &syscall.ProcAttr{
		Env:   override(os.Environ(), h.entry()),
		Files: []uintptr{stdin, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: h.group != 0},
	})
	return pid, lifeline, err
}
