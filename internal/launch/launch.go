// Package launch starts a job's ranks on this host and sees them to their end.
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
	// Command is an executable or a Go package, and its arguments.
	Command []string
	Ranks   int
	// Environ holds NAME=value entries that ranks get on top of the launcher's.
	Environ   []string
	Bind      bool          // Pin ranks to their share of the CPUs.
	TagOutput bool          // Start each line of output with its rank.
	Timeout   time.Duration // Counted from the start of the ranks; zero means none.
	// Warnings are printed once, before the job starts.
	Warnings []string
}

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
// must exit afterwards. It also runs the program a second time, with the same
// arguments, and that run must call Run with the same cfg.
func Run(cfg Config) int {
	adoptOrphans()
	if h, ok := takeHandover(); ok {
		return supervise(cfg, h)
	}
	return front(cfg)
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
