// Package launch starts a job's ranks and sees them to their end.
//
// A launcher is two processes, so that one is left to clean up when the other
// is killed:
//
//	front            what the user started: passes on signals and the status
//	└─ supervisor    builds, serves the control channel, forwards output
//	   └─ ranks      and whatever they start
//
// Both adopt orphans, so a descendant stays one even if it changes its session
// or loses its parent. The ranks are in the front's process group, where the
// terminal and job control reach them like any command. The supervisor is not,
// and so survives a signal to that group.
//
// If any rank belongs on another host, each host gets an agent instead. That is
// this same program, again as a front and a supervisor, with a relay for a control
// channel and a tunnel for a terminal:
//
//	supervisor
//	├─ ssh or srun ···· agent ── ranks
//	└─ agent ── ranks   (this host's)
package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Config describes a job.
type Config struct {
	// Programs take the job's ranks in order.
	Programs []Program
	// Environ holds NAME=value entries that ranks get on top of the launcher's.
	Environ   []string
	Bind      bool          // Pin ranks to their share of the CPUs.
	TagOutput bool          // Start each line of output with its rank.
	Timeout   time.Duration // Counted from the start of the ranks; zero means none.
	// SSH is shell text that runs a command on another host, given the host and
	// the command. If it is empty, srun does that in an allocation, and else ssh.
	SSH string
	// Unrecorded keeps the launcher from the files that the variables name for a profile
	// and a trace.
	Unrecorded bool
	// Warnings are printed once, before the job starts.
	Warnings []string
}

// A Program is what some of a job's ranks run.
type Program struct {
	// Command is an executable or a Go package, and its arguments.
	Command []string
	Ranks   int
	Hosts   []string // The host of each rank; nil if all are on this one.
	Dir     string   // The working directory, if not the launcher's.
	Environ []string // On top of the job's.
}

func (cfg *Config) size() (ranks int) {
	for _, p := range cfg.Programs {
		ranks += p.Ranks
	}
	return ranks
}

// SpansHosts reports whether any rank belongs on another host.
func (cfg *Config) SpansHosts() bool { return spansHosts(divideJob(*cfg)) }

// The launcher's own exit statuses, which follow the shell's and timeout's.
const (
	statusFailure    = 1
	StatusUsage      = 2
	statusTimeout    = 124
	statusCannotRun  = 126
	statusNotFound   = 127
	statusSignalBase = 128
)

// Run runs a job and returns its exit status. It takes over the process, which
// must exit afterwards. It also runs the program again, for which see [Resume].
func Run(cfg Config) int {
	if status, ok := Resume(); ok {
		return status
	}
	return front(cfg)
}

// Resume plays this process's part if Run, here or on another host, has started
// it. It then returns the exit status and true.
func Resume() (status int, ok bool) {
	if h, ok := takeHandover(); ok {
		return supervise(h), true
	}
	if os.Getenv(agentVariable) != "" {
		return agentFront(), true
	}
	return 0, false
}

// Complain prints one of the launcher's own messages.
func Complain(text string) { fmt.Fprint(os.Stderr, message(text)) }

func message(text string) string { return "gompirun: " + strings.TrimRight(text, "\n") + "\n" }

// override returns environ with the NAME=value entries set, the last one of a
// name winning.
func override(environ []string, entries ...string) []string {
	environ = slices.Clone(environ)
	for _, entry := range entries {
		prefix := entry[:strings.IndexByte(entry, '=')+1]
		environ = slices.DeleteFunc(environ, func(old string) bool { return strings.HasPrefix(old, prefix) })
		environ = append(environ, entry)
	}
	return environ
}
