// Package settings defines every setting of a rank, in one table, and reads
// them from GOMPI_* variables and from options in code.
package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs"
)

// Settings holds a rank's settings. The table describes each.
type Settings struct {
	Transports       []string // Nil means automatic.
	Devices          int      // Zero means automatic.
	InlineLimit      int      // Bytes, or Auto.
	EagerLimit       int      // Bytes, or Auto.
	UnexpectedBudget int      // Bytes.
	Packets          int
	Spin             time.Duration
	Progress         Progress
	Silence          time.Duration
	JoinTimeout      time.Duration
	Timeout          time.Duration // Zero means none.
	Check, Noise     bool
	Profile, Trace   string // Empty means none.
	TraceEvents      int
	SingleCopy       bool
	TCPInterface     string // Empty means automatic.
	Verbs            verbs.Options
	// Backend replaces the built-in back ends if its Open is set. It has no
	// variable.
	Backend transport.Backend
	// Host, if set, simulates a placement for ranks in one process: it returns a
	// number for each rank's host. It has no variable.
	Host func(rank int) int
}

// Auto is the limit that leaves the choice to the transport.
const Auto = -1

// An Option changes a setting from code.
type Option func(*Settings)

// Load applies the defaults, the variables in environ and then opts. An empty
// variable is unset. A bad one is an error even if an option overrides it.
func Load(environ []string, opts ...Option) (Settings, error) {
	var s Settings
	for _, r := range table {
		text := bootstrap.Getenv(environ, r.variable)
		if text == "" {
			text = r.initial
		}
		if !r.value.parse(&s, text) || !r.value.valid(&s) {
			return Settings{}, fmt.Errorf("%s=%q: want %s", r.variable, text, r.want)
		}
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	for _, r := range table {
		if !r.value.valid(&s) {
			return Settings{}, fmt.Errorf("option %s(%s), which overrides %s: want %s",
				r.option, r.value.format(&s), r.variable, r.want)
		}
	}
	if s.Check {
		s.EagerLimit = 0
	}
	if len(s.Transports) == 0 {
		s.Transports = nil
	}
	return s, nil
}

// Warnings returns one line for each GOMPI_* name in environ that gompi does
// not know, with the nearest name that it does.
func Warnings(environ []string) []string {
	known := bootstrap.Variables()
	for _, r := range table {
		known = append(known, r.variable)
	}
	var warnings []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "GOMPI_") || slices.Contains(known, name) {
			continue
		}
		upper := strings.ToUpper(name)
		nearest := slices.MinFunc(known, func(a, b string) int {
			return levenshtein.ComputeDistance(upper, a) - levenshtein.ComputeDistance(upper, b)
		})
		warning := fmt.Sprintf("unknown variable %s is ignored; did you mean %s?", name, nearest)
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
