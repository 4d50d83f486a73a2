package launch

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise"
	"github.com/gompi/gompi/internal/report"
)

// grace is how long processes get to exit by themselves once the job has ended,
// and how long an interrupted launcher waits for its output's reader.
const grace = bootstrap.Grace

// A supervisor runs one job, or as an agent one host's part of it. Every failure
// goes through its server, which keeps the first. One goroutine starts, reaps and
// signals all processes.
type supervisor struct {
	handover
	front  *bufio.Reader // The lifeline.
	server *bootstrap.Server
	output *output
	// collector is nil in an agent, and if the job cannot start.
	collector *report.Collector
	survey    noise.Survey
	// where starts the causes of an agent's failures.
	where string

	null     *os.File
	sigchld  chan os.Signal
	children map[int]func(syscall.WaitStatus) // By id: what to do when each ends.

	// interrupted ends with a signal, the timeout or the front's death, and
	// hurried with a second signal.
	interrupted, hurried context.Context
	setInterrupted       context.CancelFunc
}

func supervise(h handover) int {
	adoptOrphans()
	lifeline := os.NewFile(uintptr(h.lifeline), "lifeline")
	s := &supervisor{
		handover: h, front: bufio.NewReader(lifeline),
		sigchld: make(chan os.Signal, 1), children: map[int]func(syscall.WaitStatus){},
	}
	status, err := s.run()
	if err != nil {
		s.detach()
		Complain(err.Error())
		status = statusFailure
	}
	_, _ = lifeline.Write([]byte{0}) // Without a front, nobody needs it.
	return status
}

// run returns an error only before it has started any process.
func (s *supervisor) run() (status int, err error) {
	signal.Notify(s.sigchld, syscall.SIGCHLD)
	// Caught, not ignored, because ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTTOU)
	var cfg Config
	if err := gob.NewDecoder(s.front).Decode(&cfg); err != nil {
		return 0, fmt.Errorf("reading the job's description: %w", err)
	}
	if s.null, err = os.Open(os.DevNull); err != nil {
		return 0, err
	}
	if route := os.Getenv(agentVariable); route != "" {
		return 0, s.runAgent(route)
	}
	return s.runJob(cfg)
}

func (s *supervisor) runJob(cfg Config) (status int, err error) {
	parts := divideJob(cfg)
	j := &job{Size: cfg.size(), Hosts: len(parts), Secret: auth.NewSecret(), Bind: cfg.Bind, Style: styleOf(cfg)}
	spans := spansHosts(parts)
	var layout bootstrap.Layout
	var shares map[int]share
	if spans {
		layout, _ = j.layout(nil)
	} else {
		layout, shares = j.layout(parts[0].ranks())
	}
	s.output = newOutput(j.Style, os.Stdout, os.Stderr)
	if s.server, err = bootstrap.Listen(layout, func(f bootstrap.Failure) { s.output.report(f.Error()) }); err != nil {
		return 0, err
	}
	s.watchSignals()

	j.Environ = cfg.Environ
	if j.Programs, err = s.prepare(cfg.Programs, spans); err != nil {
		s.fail(startStatus(err), "%v", err)
		parts, spans = []part{{}}, false
	} else if err := s.startRecording(cfg); err != nil {
		s.fail(statusFailure, "%v", err)
		parts, spans = []part{{}}, false
	} else if cfg.Timeout > 0 {
		time.AfterFunc(cfg.Timeout, func() { s.inquire(statusTimeout, fmt.Sprintf("timed out after %v", cfg.Timeout)) })
	}
	if spans {
		s.runHosts(j, parts, cfg.SSH)
	} else {
		s.runRanks(j, parts[0], shares, os.Stdin)
	}
	return s.conclude(), nil
}

// settle ends the time in which processes are started.
func (s *supervisor) settle() {
	os.RemoveAll(s.scratch)
	s.detach()
	s.output.start(s.outputFailed)
}

// fail ends the job for a reason that is no rank's fault.
func (s *supervisor) fail(status int, format string, args ...any) {
	s.server.Fail(bootstrap.Failure{Rank: bootstrap.Launcher, Code: status, Cause: s.where + fmt.Sprintf(format, args...)})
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

// inquire is interrupt, after a report of what the ranks wait for.
func (s *supervisor) inquire(status int, cause string) {
	s.server.Inquire(bootstrap.Failure{Rank: bootstrap.Launcher, Code: status, Cause: s.where + cause})
	go func() { <-s.server.Failed(); s.setInterrupted() }()
}

func (s *supervisor) outputFailed(err error) {
	if errors.Is(err, syscall.EPIPE) {
		s.fail(statusSignalBase+int(syscall.SIGPIPE), "the reader of the job's output is gone")
	} else {
		s.fail(statusFailure, "%v", err)
	}
}

func (s *supervisor) watchSignals() {
	var hurry context.CancelFunc
	s.interrupted, s.setInterrupted = context.WithCancel(context.Background())
	s.hurried, hurry = context.WithCancel(context.Background())
	received := func(sig syscall.Signal) {
		end := s.interrupt
		if sig == syscall.SIGQUIT {
			end = s.inquire
		}
		end(statusSignalBase+int(sig), "received "+signalName(sig))
	}
	direct := interruptions()
	go func() { received((<-direct).(syscall.Signal)) }()
	go func() {
		defer hurry()
		sig, err := s.front.ReadByte()
		if err != nil {
			sig = byte(syscall.SIGKILL)
		}
		received(syscall.Signal(sig))
		_, _ = s.front.ReadByte() // A second signal, or the front's death.
	}()
}

// drain delivers the remaining output. The channel that it returns is closed once
// an interrupted launcher has waited long enough for a reader.
func (s *supervisor) drain() <-chan struct{} {
	abandon := make(chan struct{})
	context.AfterFunc(s.interrupted, func() { time.AfterFunc(grace, func() { close(abandon) }) })
	s.output.drain(abandon)
	return abandon
}

// conclude delivers the remaining output and returns the job's exit status.
func (s *supervisor) conclude() int {
	abandon := s.drain()
	f := s.server.Verdict()
	if f == nil {
		return s.finishRecording("", abandon)
	}
	select {
	case <-s.output.reported:
	case <-abandon:
	}
	s.finishRecording(f.Error(), abandon)
	return f.Status()
}
