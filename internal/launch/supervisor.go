package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
)

const (
	// grace is how long processes get to exit by themselves once the job has
	// ended, and how long an interrupted launcher waits for its output's reader.
	grace = time.Second
	// termGrace is the time from SIGTERM to SIGKILL.
	termGrace = 500 * time.Millisecond
	// signalLag is how long a signal that reached both a rank and the front
	// may take to come down the lifeline.
	signalLag = 100 * time.Millisecond
)

// A supervisor runs one job. Every failure goes through its server, which
// keeps the first. One goroutine starts, reaps and signals all processes.
type supervisor struct {
	Config
	handover
	server *bootstrap.Server
	output *output

	null     *os.File
	sigchld  chan os.Signal
	children map[int]func(syscall.WaitStatus) // By id: what to do when each ends.

	// interrupted ends with a signal, the timeout or the front's death, and
	// hurried with a second signal.
	interrupted, hurried context.Context
	setInterrupted       context.CancelFunc
}

func supervise(cfg Config, h handover) int {
	s := &supervisor{
		Config: cfg, handover: h, output: newOutput(cfg),
		sigchld: make(chan os.Signal, 1), children: map[int]func(syscall.WaitStatus){},
	}
	lifeline := os.NewFile(uintptr(h.lifeline), "lifeline")
	status := s.run(lifeline)
	_, _ = lifeline.Write([]byte{0}) // Without a front, nobody needs it.
	return status
}

func (s *supervisor) run(lifeline *os.File) int {
	signal.Notify(s.sigchld, syscall.SIGCHLD)
	// Caught, not ignored, because ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTTOU)

	shares := divide(hostCPUs(), s.Ranks, s.Bind)
	places := make([]bootstrap.Place, len(shares))
	for rank, share := range shares {
		places[rank] = share.Place
	}
	var err error
	if s.null, err = os.Open(os.DevNull); err == nil {
		s.server, err = bootstrap.Listen(places, func(f bootstrap.Failure) { s.output.report(f.Error()) })
	}
	if err != nil {
		s.detach()
		Complain(err.Error())
		return statusFailure
	}
	s.watchSignals(lifeline)

	s.start(shares)
	os.RemoveAll(s.scratch)
	s.detach()
	s.output.start(s.outputFailed)
	s.await(s.server.Failed(), s.childrenEnded)
	s.clear()
	return s.conclude()
}

// fail ends the job for a reason that is no rank's fault.
func (s *supervisor) fail(status int, format string, args ...any) {
	s.server.Fail(bootstrap.Failure{Rank: bootstrap.Launcher, Code: status, Cause: fmt.Sprintf(format, args...)})
}

func (s *supervisor) failed() bool {
	select {
	case <-s.server.Failed():
		return true
	default:
		return false
	}
}

func (s *supervisor) interrupt(status int, cause string) {
	s.fail(status, "%s", cause)
	s.setInterrupted()
}

func (s *supervisor) outputFailed(err error) {
	if errors.Is(err, syscall.EPIPE) {
		s.fail(statusSignalBase+int(syscall.SIGPIPE), "the reader of the job's output is gone")
	} else {
		s.fail(statusFailure, "%v", err)
	}
}

func (s *supervisor) watchSignals(lifeline *os.File) {
	var hurry context.CancelFunc
	s.interrupted, s.setInterrupted = context.WithCancel(context.Background())
	s.hurried, hurry = context.WithCancel(context.Background())
	received := func(sig syscall.Signal) {
		s.interrupt(statusSignalBase+int(sig), "received "+signalName(sig))
	}
	direct := interruptions()
	go func() { received((<-direct).(syscall.Signal)) }()
	go func() {
		defer hurry()
		var sig [1]byte
		if n, _ := lifeline.Read(sig[:]); n == 0 {
			sig[0] = byte(syscall.SIGKILL)
		}
		received(syscall.Signal(sig[0]))
		_, _ = lifeline.Read(sig[:]) // A second signal, or the front's death.
	}()
}

// start starts the ranks, or as many as it can before the job fails.
func (s *supervisor) start(shares []share) {
	prog, err := s.prepare()
	if err != nil {
		s.fail(startStatus(err), "%v", err)
		return
	}
	if s.Timeout > 0 {
		time.AfterFunc(s.Timeout, func() { s.interrupt(statusTimeout, fmt.Sprintf("timed out after %v", s.Timeout)) })
	}
	environ := override(os.Environ(), s.Environ...)
	for rank := 0; rank < len(shares) && !s.failed(); rank++ {
		if err := s.startRank(prog, environ, rank, shares[rank]); err != nil {
			s.fail(startStatus(err), "cannot start rank %d: %v", rank, err)
		}
	}
}

func (s *supervisor) startRank(prog program, environ []string, rank int, share share) error {
	files := []uintptr{s.null.Fd()}
	if rank == 0 {
		files[0] = 0
	}
	for _, sink := range []*sink{s.output.stdout, s.output.stderr} {
		w, err := s.output.pipe(rank, sink)
		if err != nil {
			return err
		}
		defer w.Close()
		files = append(files, w.Fd())
	}
	own := s.server.Environ(rank)
	if bootstrap.Getenv(environ, "GOMAXPROCS") == "" {
		own = append(own, "GOMAXPROCS="+strconv.Itoa(share.procs))
	}
	defer pin(share.pinned)()
	return s.spawn(prog, override(environ, own...), files, func(ws syscall.WaitStatus) { s.rankEnded(rank, ws) })
}

// spawn starts a child in the front's process group.
func (s *supervisor) spawn(prog program, environ []string, files []uintptr, ended func(syscall.WaitStatus)) error {
	sys := &syscall.SysProcAttr{Setpgid: s.group != 0, Pgid: s.group}
	dieWithParent(sys)
	pid, err := syscall.ForkExec(prog.path, prog.args, &syscall.ProcAttr{Env: environ, Files: files, Sys: sys})
	if err != nil {
		return &os.PathError{Op: "exec", Path: prog.path, Err: err}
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

func (s *supervisor) rankEnded(rank int, ws syscall.WaitStatus) {
	status, cause := describe(ws)
	switch syscall.Signal(status - statusSignalBase) {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
		// If the whole group got the signal, as with Ctrl-C, no rank is at fault.
		select {
		case <-s.server.Failed():
		case <-time.After(signalLag):
		}
	}
	s.server.Exited(rank, status, cause)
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

// clear ends every process that is left, gently at first.
func (s *supervisor) clear() {
	endWithin := func(d time.Duration) bool {
		ctx, cancel := context.WithTimeout(s.hurried, d)
		defer cancel()
		return s.await(ctx.Done(), s.allEnded)
	}
	if endWithin(grace) {
		return
	}
	signalAll(s.processes(), syscall.SIGTERM, syscall.SIGCONT)
	if !endWithin(termGrace) {
		killAll(s.ended, s.processes)
	}
}

// processes lists the job's: at least the children, if the system tells no more.
func (s *supervisor) processes() []int {
	pids := slices.AppendSeq(descendants(nil), maps.Keys(s.children))
	slices.Sort(pids)
	return slices.Compact(pids)
}

// conclude delivers the remaining output and returns the job's exit status.
func (s *supervisor) conclude() int {
	abandon := make(chan struct{})
	context.AfterFunc(s.interrupted, func() { time.AfterFunc(grace, func() { close(abandon) }) })
	s.output.drain(abandon)
	f := s.server.Verdict()
	if f == nil {
		return 0
	}
	select {
	case <-s.output.reported:
	case <-abandon:
	}
	if f.Code < 1 || f.Code > 255 {
		return statusFailure
	}
	return f.Code
}
