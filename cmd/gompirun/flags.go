package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hosts"
	"github.com/gompi/gompi/internal/settings"
)

const usage = `Usage: gompirun [flags] PROGRAM [arguments] [: [flags] PROGRAM [arguments]]...
       gompirun [flags] -doctor

Starts the ranks of a gompi job. PROGRAM is an executable, or a Go package (a
directory, an import path or .go files) that is built once.

  -n N             number of ranks (default one per slot, or 1)
  -host LIST       hosts and their slots, such as a:4,b:4 or n[1-8]
  -hostfile FILE   the same from a file of Open MPI's, Hydra's or PBS's
  -ppn N           ranks per host
  -map-by node     deal ranks to hosts in turn, instead of filling each
  -wdir DIR        working directory of the ranks
  -ssh COMMAND     what reaches other hosts (default srun in Slurm, else ssh)
  -transport LIST  transports allowed, separated by commas (default auto)
  -x NAME[=value]  set a variable in every rank; may be repeated
  -env NAME value  set a variable in the ranks of one program
  -bind auto|none  divide the CPUs among the ranks, or do not (default auto)
  -tag-output      start each line of output with its rank
  -timeout TIME    end the job after TIME, such as 90 or 1m30s, with status 124,
                   and say what each rank waits for, as SIGQUIT does
  -check           compare collectives, buffer no send, report requests left
  -profile DIR     sum up calls and traffic in DIR/report.html and profile.json
  -trace FILE      write a timeline of all ranks, which Perfetto opens
  -noise           say which processes took each rank's cores, and for how long
  -doctor          say what works on this host or on each of -host, and why not
  -version         print the version

The usual spellings of Open MPI's mpirun and Hydra's mpiexec work too.
`

// These end the reading of a command line.
var (
	errHelp    = errors.New("help requested")
	errVersion = errors.New("version requested")
)

// A flag takes a fixed number of values. Package flag cannot serve, since the
// other launchers' flags take up to two.
type flag struct {
	names  string // Separated by spaces; ours comes first.
	values int
	apply  func(c *commandLine, values []string) error
}

var flags = []flag{
	{"n np c", 1, func(c *commandLine, v []string) (err error) { c.current.Ranks, err = parseRanks(v[0]); return err }},
	{"host hosts H", 1, func(c *commandLine, v []string) error { return c.addHosts(hosts.ParseList(v[0])) }},
	{"hostfile machinefile f", 1, func(c *commandLine, v []string) error { return c.addHosts(hosts.ReadFile(v[0])) }},
	{"ppn N npernode perhost", 1, func(c *commandLine, v []string) (err error) { c.policy.PerHost, err = parseRanks(v[0]); return err }},
	{"pernode", 0, func(c *commandLine, _ []string) error { c.policy.PerHost = 1; return nil }},
	{"map-by", 1, (*commandLine).mapBy},
	{"wdir wd", 1, func(c *commandLine, v []string) error { c.current.Dir = v[0]; return nil }},
	{"ssh launcher-exec", 1, func(c *commandLine, v []string) error { c.SSH = v[0]; return nil }},
	{"launcher", 1, (*commandLine).launcher},
	{"mca prtemca", 2, (*commandLine).mca},
	{"transport", 1, setting(settings.TransportVariable)},
	{"iface", 1, setting("GOMPI_TCP_INTERFACE")},
	{"x", 1, (*commandLine).export},
	{"genv", 2, func(c *commandLine, v []string) error { return setVariable(&c.Environ, v) }},
	{"env", 2, func(c *commandLine, v []string) error { return setVariable(&c.current.Environ, v) }},
	{"bind bind-to", 1, (*commandLine).bind},
	{"tag-output l prepend-rank", 0, func(c *commandLine, _ []string) error { c.TagOutput = true; return nil }},
	{"timeout", 1, func(c *commandLine, v []string) (err error) { c.Timeout, err = parseTimeout(v[0]); return err }},
	{"check", 0, switchOn(settings.CheckVariable)},
	{"profile", 1, output(settings.ProfileVariable)},
	{"trace", 1, output(settings.TraceVariable)},
	{"noise", 0, switchOn(settings.NoiseVariable)},
	{"doctor", 0, func(c *commandLine, _ []string) error { c.doctor = true; return nil }},
	// These ask for what gompirun always does.
	{"oversubscribe allow-run-as-root genvall envall", 0, func(*commandLine, []string) error { return nil }},
	{"version V", 0, func(*commandLine, []string) error { return errVersion }},
	{"h help", 0, func(*commandLine, []string) error { return errHelp }},
}

func parseRanks(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > bootstrap.MaxRanks {
		return 0, fmt.Errorf("want a number of ranks from 1 to %d", bootstrap.MaxRanks)
	}
	return n, nil
}

var perNode = regexp.MustCompile(`^ppr:(\d+):node$`)

func (c *commandLine) mapBy(v []string) (err error) {
	rule := strings.TrimSuffix(strings.ToLower(v[0]), ":oversubscribe")
	if m := perNode.FindStringSubmatch(rule); m != nil {
		c.policy.PerHost, err = parseRanks(m[1])
		return err
	}
	if c.policy.Cyclic = rule == "node"; !c.policy.Cyclic && rule != "slot" && rule != "core" && rule != "" {
		return errors.New("want slot, node or ppr:N:node")
	}
	return nil
}

func (c *commandLine) launcher(v []string) error {
	if v[0] == "ssh" || v[0] == "rsh" {
		c.SSH = cmp.Or(c.SSH, v[0])
	} else if v[0] != "slurm" {
		return errors.New("want ssh, rsh or slurm")
	}
	return nil
}

func (c *commandLine) mca(v []string) error {
	if v[0] == "plm_ssh_agent" || v[0] == "plm_rsh_agent" {
		c.SSH = v[1]
	} else {
		c.Warnings = append(c.Warnings, fmt.Sprintf("-mca %s is Open MPI's, and is ignored", v[0]))
	}
	return nil
}

func (c *commandLine) bind(v []string) error {
	if c.Bind = v[0] == "auto" || v[0] == "core"; !c.Bind && v[0] != "none" {
		return errors.New("want auto or none")
	}
	return nil
}

// setting returns a flag's action that sets a variable.
func setting(variable string) func(*commandLine, []string) error {
	return func(c *commandLine, v []string) error {
		entry := variable + "=" + v[0]
		c.Environ = append(c.Environ, entry)
		_, err := settings.Load([]string{entry})
		return err
	}
}

// output returns the action of a flag that names where to write.
func output(variable string) func(*commandLine, []string) error {
	return func(c *commandLine, v []string) error {
		if strings.TrimSpace(v[0]) == "" || v[0][0] == '-' {
			return errors.New("want a path")
		}
		return setting(variable)(c, v)
	}
}

// switchOn returns the action of a flag that has no value.
func switchOn(variable string) func(*commandLine, []string) error {
	return func(c *commandLine, _ []string) error { return setting(variable)(c, []string{"1"}) }
}

// export handles -x. Ranks inherit nearly all variables anyway.
func (c *commandLine) export(v []string) error {
	name, value, hasValue := strings.Cut(v[0], "=")
	if name != "" && !hasValue {
		if value, hasValue = os.LookupEnv(name); !hasValue {
			c.Warnings = append(c.Warnings, fmt.Sprintf("-x %s: no such variable is set", name))
			return nil
		}
	}
	return setVariable(&c.Environ, []string{name, value})
}

func setVariable(environ *[]string, v []string) error {
	if v[0] == "" || strings.Contains(v[0], "=") {
		return errors.New("want a variable's NAME")
	}
	*environ = append(*environ, v[0]+"="+v[1])
	return nil
}

// parseTimeout reads a Go duration or a number of seconds.
func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("want seconds or a duration, such as 90 or 1m30s")
	}
	return d, nil
}
