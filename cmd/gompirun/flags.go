package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/launch"
	"github.com/gompi/gompi/internal/settings"
)

const usage = `Usage: gompirun [flags] PROGRAM [arguments]

Starts the ranks of a gompi job on this host. PROGRAM is an executable, or a Go
package (a directory, an import path or .go files) that is built once.

  -n, -np N        number of ranks (default 1)
  -transport LIST  transports allowed, separated by commas (default auto)
  -x NAME[=value]  set a variable in every rank; may be repeated
  -bind auto|none  divide the CPUs among the ranks, or do not (default auto)
  -tag-output      start each line of output with its rank
  -timeout TIME    end the job after TIME, such as 90 or 1m30s, with status 124
  -version         print the version
`

const maxRanks = 1 << 16

// errVersion is to -version what flag.ErrHelp is to -h.
var errVersion = errors.New("version requested")

func parseFlags(args []string) (launch.Config, error) {
	cfg := launch.Config{Ranks: 1, Bind: true}
	flags := flag.NewFlagSet("gompirun", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	ranks := func(text string) (err error) {
		if cfg.Ranks, err = strconv.Atoi(text); err != nil || cfg.Ranks < 1 || cfg.Ranks > maxRanks {
			return fmt.Errorf("want a number of ranks from 1 to %d", maxRanks)
		}
		return nil
	}
	flags.Func("n", "", ranks)
	flags.Func("np", "", ranks)
	flags.Func("transport", "", func(text string) error {
		entry := settings.TransportVariable + "=" + text
		cfg.Environ = append(cfg.Environ, entry)
		_, err := settings.Load([]string{entry})
		return err
	})
	flags.Func("x", "", func(text string) error { return export(&cfg, text) })
	flags.Func("bind", "", func(text string) error {
		if cfg.Bind = text == "auto"; !cfg.Bind && text != "none" {
			return errors.New("want auto or none")
		}
		return nil
	})
	flags.BoolVar(&cfg.TagOutput, "tag-output", false, "")
	flags.Func("timeout", "", func(text string) (err error) {
		cfg.Timeout, err = parseTimeout(text)
		return err
	})
	showVersion := flags.Bool("version", false, "")

	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	if *showVersion {
		return cfg, errVersion
	}
	if cfg.Command = flags.Args(); len(cfg.Command) == 0 || cfg.Command[0] == "" {
		return cfg, errors.New("no program to run")
	}
	return cfg, nil
}

// export handles -x. Ranks inherit all variables, so a bare name is only checked.
func export(cfg *launch.Config, text string) error {
	name, _, hasValue := strings.Cut(text, "=")
	_, inherited := os.LookupEnv(name)
	switch {
	case name == "":
		return errors.New("want NAME or NAME=value")
	case hasValue:
		cfg.Environ = append(cfg.Environ, text)
	case !inherited:
		cfg.Warnings = append(cfg.Warnings, fmt.Sprintf("-x %s: no such variable is set", name))
	}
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
