package launch

import (
	"context"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
)

// A child describes a process to start.
type child struct {
	path    string
	args    []string // From argument zero.
	dir     string
	environ []string
	files   []*os.File
	// aloof gives it a session of its own, out of the terminal's reach. Otherwise
	// it is in the front's process group.
	aloof bool
}

func (s *supervisor) spawn(c child, ended func(syscall.WaitStatus)) error {
	sys := &syscall.SysProcAttr{Setpgid: s.group != 0, Pgid: s.group}
	if c.aloof {
		sys = &syscall.SysProcAttr{Setsid: true}
	}
	dieWithParent(sys)
	attr := &syscall.ProcAttr{Dir: c.dir, Env: c.environ, Sys: sys}
	for _, f := range c.files {
		attr.Files = append(attr.Files, f.Fd())
	}
	pid, err := syscall.ForkExec(c.path, c.args, attr)
	if err != nil {
		return &os.PathError{Op: "exec", Path: c.path, Err: err}
	}
	s.children[pid] = ended
	return nil
}

// detach leaves the terminal's session, which only spawn needs. From outside it
// the supervisor can write to the terminal without being stopped, and its death
// cannot orphan the user's process group, which the kernel would hang up on.
func (s *supervisor) detach() {
	// A group's leader may not start a session. Failure leaves things usable.
	_ = syscall.Setpgid(0, s.group)
	_, _ = syscall.Setsid()
}

// ended is told of every process that was reaped, adopted ones included.
func (s *supervisor) ended(pid int, ws syscall.WaitStatus) {
	if f, ok := s.children[pid]; ok {
		delete(s.children, pid)
		f(ws)
	}
}

func (s *supervisor) childrenEnded() bool { reap(s.ended); return len(s.children) == 0 }
func (s *supervisor) allEnded() bool      { return !reap(s.ended) }

// await reports whether done held, after some process ended, before stop.
func (s *supervisor) await(stop <-chan struct{}, done func() bool) bool {
	for !done() {
		select {
		case <-s.sigchld:
		case <-stop:
			return false
		}
	}
	return true
}

// awaitFor is await for a time, which a second signal cuts short.
func (s *supervisor) awaitFor(d time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(s.hurried, d)
	defer cancel()
	return s.await(ctx.Done(), done)
}

// clear ends every process that is left, gently at first.
func (s *supervisor) clear() {
	if s.awaitFor(grace, s.allEnded) {
		return
	}
	signalAll(s.processes(), syscall.SIGTERM, syscall.SIGCONT)
	if !s.awaitFor(bootstrap.TermGrace, s.allEnded) {
		killAll(s.ended, s.processes)
	}
}

// processes lists the job's: at least the children, if the system tells no more.
func (s *supervisor) processes() []int {
	pids := slices.AppendSeq(descendants(nil), maps.Keys(s.children))
	slices.Sort(pids)
	return slices.Compact(pids)
}
