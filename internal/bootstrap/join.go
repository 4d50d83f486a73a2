package bootstrap

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The variables that gompirun gives to a rank. Without gompirun, a user can give
// a rank the address of rank 0 in place of the control socket.
const (
	rankVariable    = "GOMPI_RANK"
	sizeVariable    = "GOMPI_SIZE"
	controlVariable = "GOMPI_CONTROL"
	secretVariable  = "GOMPI_SECRET"
	addressVariable = "GOMPI_ADDRESS"
)

// The settings behind [Options].
const (
	SilenceVariable     = "GOMPI_SILENCE"
	JoinTimeoutVariable = "GOMPI_JOIN_TIMEOUT"

	DefaultSilence     = 30 * time.Second
	DefaultJoinTimeout = 5 * time.Minute
)

// MaxRanks is the size of the largest job of processes.
const MaxRanks = 1 << 16

// Variables names the variables that tell a rank its place.
func Variables() []string {
	return []string{rankVariable, sizeVariable, controlVariable, secretVariable, addressVariable}
}

// Getenv returns the last value of name in environ, without surrounding space.
func Getenv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

type environment []string

func (env environment) get(name string) string { return Getenv(env, name) }

// first returns the first of the variables that is set, or else "".
func (env environment) first(names ...string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return env.get(name) != "" }); i >= 0 {
		return names[i]
	}
	return ""
}

// number reads the first of the variables that is set.
func (env environment) number(names []string, low, high int) (int, error) {
	name := env.first(names...)
	if name == "" {
		return 0, fmt.Errorf("%s is not set", strings.Join(names, " or "))
	}
	n, err := strconv.Atoi(env.get(name))
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%s=%q is not a number from %d to %d", name, env.get(name), low, high)
	}
	return n, nil
}

// Options govern a job that gompirun did not start. Zero means the default.
type Options struct {
	// Silence is how long a host may leave the network unanswered.
	Silence time.Duration
	// JoinTimeout is how long a rank waits for all others to join.
	JoinTimeout time.Duration
	// Interface narrows the addresses at which a rank offers to be reached.
	Interface string

	group int // Tests make it less than groupSize.
}

// Join joins the job that environ describes. With no launcher, that is a job
// of one rank. A launcher that gompi cannot use is an error, so that N
// processes never become N jobs.
func Join(environ []string, opts Options) (Job, error) {
	env := environment(environ)
	if env.get(controlVariable) != "" {
		return joinGompirun(env)
	}
	if l, mark := detect(env); l != nil {
		opts.Silence, opts.JoinTimeout = cmp.Or(opts.Silence, DefaultSilence), cmp.Or(opts.JoinTimeout, DefaultJoinTimeout)
		opts.group = cmp.Or(opts.group, groupSize)
		job, err := l.join(env, opts)
		if err != nil {
			return nil, fmt.Errorf("joining the job of %s: %w", l.describe(env, mark), err)
		}
		return job, nil
	}
	return alone()
}

// DetectLauncher names the launcher whose job [Join] would join, or returns "".
func DetectLauncher(environ []string) string {
	env := environment(environ)
	if env.get(controlVariable) != "" {
		return "gompirun"
	}
	if l, mark := detect(env); l != nil {
		return l.describe(env, mark)
	}
	return ""
}

func (l *launcher) describe(env environment, mark string) string {
	return fmt.Sprintf("%s (%s=%s)", l.name, mark, env.get(mark))
}

func alone() (Job, error) {
	jobs, err := InProcess(1)
	if err != nil {
		return nil, err
	}
	return jobs[0], nil
}
