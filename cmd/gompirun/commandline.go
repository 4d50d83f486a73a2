package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hosts"
	"github.com/gompi/gompi/internal/launch"
)

// A commandLine is a job's description while it is being read.
type commandLine struct {
	launch.Config
	policy hosts.Policy
	// current is the program whose flags are being read.
	current launch.Program
	// lists has, for each program so far, the hosts that were given with it.
	lists  [][]hosts.Host
	doctor bool
}

// parseCommandLine describes -doctor as one program with no command.
func parseCommandLine(args []string) (launch.Config, error) {
	c := &commandLine{Config: launch.Config{Bind: true}}
	for more := true; more; {
		c.lists = append(c.lists, nil)
		rest, literal, err := c.readFlags(args)
		if err != nil {
			return c.Config, err
		}
		if c.doctor {
			err := c.placeDoctor(rest)
			return c.Config, err
		}
		end := slices.Index(rest, ":")
		if more = end >= 0 && !literal; more {
			rest, args = rest[:end], rest[end+1:]
		}
		if len(rest) == 0 || rest[0] == "" {
			if len(c.Programs) > 0 {
				return c.Config, errors.New("no program after ':'; to pass ':' to a program, put -- before that")
			}
			return c.Config, errors.New("no program to run")
		}
		c.current.Command = rest
		c.Programs, c.current = append(c.Programs, c.current), launch.Program{Dir: c.current.Dir}
	}
	err := c.place()
	return c.Config, err
}

// placeDoctor leaves the choice of hosts to a launcher that has started gompirun as a rank.
func (c *commandLine) placeDoctor(rest []string) error {
	if len(rest) > 0 || len(c.Programs) > 0 {
		return errors.New("-doctor takes no program")
	}
	if c.lists[0] == nil && bootstrap.DetectLauncher(os.Environ()) != "" {
		c.lists[0] = []hosts.Host{{Name: "localhost"}}
	}
	c.Programs = []launch.Program{c.current}
	return c.place()
}

// readFlags returns what follows the flags, and whether that was behind "--".
func (c *commandLine) readFlags(args []string) (rest []string, literal bool, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		if args[0] == "--" {
			return args[1:], true, nil
		}
		typed, value, joined := strings.Cut(args[0], "=")
		name := strings.TrimPrefix(typed[1:], "-")
		i := slices.IndexFunc(flags, func(f flag) bool { return slices.Contains(strings.Fields(f.names), name) })
		if i < 0 {
			return nil, false, fmt.Errorf("unknown flag %s", typed)
		}
		f := flags[i]
		if args = args[1:]; joined {
			args = slices.Insert(slices.Clone(args), 0, value)
		}
		// Hydra also takes -genv NAME=value.
		if f.values == 2 && len(args) > 0 && strings.Contains(args[0], "=") {
			args = append(strings.SplitN(args[0], "=", 2), args[1:]...)
		}
		if joined && f.values == 0 || len(args) < f.values {
			return nil, false, fmt.Errorf("%s takes %s", typed, []string{"no value", "a value", "a name and a value"}[f.values])
		}
		if err := f.apply(c, args[:f.values]); err != nil {
			return nil, false, fmt.Errorf("%s: %w", strings.Join(append([]string{typed}, args[:min(f.values, 1)]...), " "), err)
		}
		args = args[f.values:]
	}
	return args, false, nil
}

func (c *commandLine) addHosts(list []hosts.Host, err error) error {
	own := &c.lists[len(c.lists)-1]
	if err == nil && *own != nil {
		err = errors.New("the program has its hosts already; give all in one list or file")
	}
	*own = list
	return err
}

// place gives the ranks their hosts. A list serves its own program and those after
// it that have none.
func (c *commandLine) place() (err error) {
	if c.lists[0] == nil {
		if c.lists[0], err = hosts.Allocated(os.Getenv); err != nil {
			return err
		}
	}
	if c.lists[0] == nil {
		c.lists[0] = []hosts.Host{{Name: "localhost"}}
	}
	size := 0
	for first, end := 0, 1; first < len(c.Programs); first, end = end, end+1 {
		for end < len(c.Programs) && c.lists[end] == nil {
			end++
		}
		list, programs, ranks := c.lists[first], c.Programs[first:end], 0
		if len(programs) == 1 && programs[0].Ranks == 0 {
			programs[0].Ranks = c.policy.Slots(list)
		}
		for i := range programs {
			programs[i].Ranks = max(programs[i].Ranks, 1)
			ranks += programs[i].Ranks
		}
		if size += ranks; size > bootstrap.MaxRanks {
			return fmt.Errorf("a job has at most %d ranks", bootstrap.MaxRanks)
		}
		placed, err := c.policy.Place(list, ranks)
		if err != nil {
			return err
		}
		for i := range programs {
			programs[i].Hosts, placed = placed[:programs[i].Ranks], placed[programs[i].Ranks:]
		}
	}
	return nil
}
