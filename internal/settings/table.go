package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/transport/verbs"
)

// The variables behind gompirun's flags of the same names.
const (
	TransportVariable = "GOMPI_TRANSPORT"
	CheckVariable     = "GOMPI_CHECK"
	NoiseVariable     = "GOMPI_NOISE"
	ProfileVariable   = "GOMPI_PROFILE"
	TraceVariable     = "GOMPI_TRACE"
)

// transports names the built-in back ends.
var transports = []string{"shm", "verbs", "tcp"}

const maxLimit = 256 << 10

// A row defines one setting.
type row struct {
	variable string
	option   string // Its function in package mpi.
	doc      string
	initial  string // The default, as a user would write it.
	want     string // The values allowed.
	value    value
}

var table = []row{
	{
		variable: TransportVariable,
		option:   "WithTransports",
		doc:      "The transports that a rank may use.",
		initial:  "auto",
		want:     "auto or a comma-separated list of " + strings.Join(transports, ", "),
		value: field[[]string]{
			in:    func(s *Settings) *[]string { return &s.Transports },
			read:  orAuto(nil, parseList),
			allow: knownTransports,
		},
	},
	{
		variable: "GOMPI_DEVICES",
		option:   "WithDevices",
		doc:      "Replicated devices per rank. Automatic is one per CPU of the rank, at most 4.",
		initial:  "auto",
		want:     "auto (0) or a count from 1 to 64",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.Devices },
			read:  orAuto(0, strconv.Atoi),
			allow: between(0, 64),
		},
	},
	{
		variable: "GOMPI_INLINE_LIMIT",
		option:   "WithInlineLimit",
		doc:      "The largest payload that travels inside its descriptor, if the transport has room for it.",
		initial:  "auto",
		want:     "auto (-1) or a size from 0 to 256KiB",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.InlineLimit },
			read:  orAuto(Auto, parseSize),
			allow: between(Auto, maxLimit),
		},
	},
	{
		variable: "GOMPI_EAGER_LIMIT",
		option:   "WithEagerLimit",
		doc:      "The largest payload that is sent before its receive is posted. With 0, every send is a rendezvous.",
		initial:  "auto",
		want:     "auto (-1) or a size from 0 to 256KiB",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.EagerLimit },
			read:  orAuto(Auto, parseSize),
			allow: between(Auto, maxLimit),
		},
	},
	{
		variable: "GOMPI_UNEXPECTED_BUDGET",
		option:   "WithUnexpectedBudget",
		doc:      "The payload that a rank holds for receives not yet posted. Past it, senders wait.",
		initial:  "64MiB",
		want:     "a size of 0 or more, such as 65536, 64K or 1MiB",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.UnexpectedBudget },
			read:  parseSize,
			allow: between(0, math.MaxInt),
		},
	},
	{
		variable: "GOMPI_PACKETS",
		option:   "WithPackets",
		doc:      "The most packets in a rank's pool, which grows on demand.",
		initial:  "4096",
		want:     "a count from 8 to 16777216",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.Packets },
			read:  strconv.Atoi,
			allow: between(8, 1<<24),
		},
	},
	{
		variable: "GOMPI_SPIN",
		option:   "WithSpin",
		doc:      "How long a waiter polls before it sleeps.",
		initial:  "200us",
		want:     "a duration of 0 or more, such as 50us or 1ms",
		value: field[time.Duration]{
			in:    func(s *Settings) *time.Duration { return &s.Spin },
			read:  time.ParseDuration,
			allow: between[time.Duration](0, math.MaxInt64),
		},
	},
	{
		variable: "GOMPI_PROGRESS",
		option:   "WithProgress",
		doc:      "Who serves a device while no call does: a goroutine that sleeps, one that polls all the time, or nobody.",
		initial:  "background",
		want:     "background, polling or manual",
		value: field[Progress]{
			in:    func(s *Settings) *Progress { return &s.Progress },
			read:  parseProgress,
			allow: between(Background, Manual),
		},
	},
	{
		variable: bootstrap.SilenceVariable,
		option:   "WithSilence",
		doc:      "How long a host may fail to answer before the job fails. A rank that computes or is stopped is not silent.",
		initial:  bootstrap.DefaultSilence.String(),
		want:     "a duration from 4s to 10m",
		value: field[time.Duration]{
			in:    func(s *Settings) *time.Duration { return &s.Silence },
			read:  time.ParseDuration,
			allow: between(4*time.Second, 10*time.Minute),
		},
	},
	{
		variable: bootstrap.JoinTimeoutVariable,
		option:   "WithJoinTimeout",
		doc:      "How long gompirun waits for a host to start, and a rank of another launcher for all ranks to join.",
		initial:  bootstrap.DefaultJoinTimeout.String(),
		want:     "a duration of 1s or more",
		value: field[time.Duration]{
			in:    func(s *Settings) *time.Duration { return &s.JoinTimeout },
			read:  time.ParseDuration,
			allow: between(time.Second, math.MaxInt64),
		},
	},
	{
		variable: "GOMPI_TIMEOUT",
		option:   "WithTimeout",
		doc:      "How long after joining a rank ends the job, with a report of what each rank waits for.",
		initial:  "0",
		want:     "a duration such as 90s, or 0 for no limit",
		value: field[time.Duration]{
			in:    func(s *Settings) *time.Duration { return &s.Timeout },
			read:  time.ParseDuration,
			allow: between[time.Duration](0, math.MaxInt64),
		},
	},
	{
		variable: CheckVariable,
		option:   "WithCheck",
		doc:      "Whether collectives compare their arguments, sends wait for their receives, and closing reports the requests left.",
		initial:  "false",
		want:     "true (1) or false (0)",
		value:    toggle(func(s *Settings) *bool { return &s.Check }),
	},
	{
		variable: NoiseVariable,
		option:   "WithNoise",
		doc:      "Whether the job ends with a report of how long its ranks waited for their cores, and which processes had them.",
		initial:  "false",
		want:     "true (1) or false (0)",
		value:    toggle(func(s *Settings) *bool { return &s.Noise }),
	},
	{
		variable: ProfileVariable,
		option:   "WithProfile",
		doc:      "Where the job writes profile.json and report.html. Only rank 0's setting counts.",
		want:     "a directory",
		value:    path(func(s *Settings) *string { return &s.Profile }),
	},
	{
		variable: TraceVariable,
		option:   "WithTrace",
		doc:      "Where the job writes its timeline. Only rank 0's setting counts.",
		want:     "a file",
		value:    path(func(s *Settings) *string { return &s.Trace }),
	},
	{
		variable: "GOMPI_TRACE_EVENTS",
		option:   "WithTraceEvents",
		doc:      "The most events in a trace. Each rank has an equal share, and leaves out later ones.",
		initial:  "1000000",
		want:     "a count from 1 to 1000000000",
		value: field[int]{
			in:    func(s *Settings) *int { return &s.TraceEvents },
			read:  strconv.Atoi,
			allow: between[int](1, 1e9),
		},
	},
	{
		variable: "GOMPI_SHM_SINGLE_COPY",
		option:   "WithSingleCopy",
		doc:      "Whether shm may copy straight between processes, with process_vm_readv and process_vm_writev.",
		initial:  "true",
		want:     "true (1) or false (0)",
		value:    toggle(func(s *Settings) *bool { return &s.SingleCopy }),
	},
	{
		variable: "GOMPI_TCP_INTERFACE",
		option:   "WithTCPInterface",
		doc:      "Where a rank listens for other hosts: the first entry that its host has. Automatic offers every address.",
		initial:  "auto",
		want:     "auto or a comma-separated list of interface names and CIDR prefixes, such as ib0 or 10.1.0.0/16",
		value: field[string]{
			in:    func(s *Settings) *string { return &s.TCPInterface },
			read:  orAuto("", parseText),
			allow: hostnet.CheckInterface,
		},
	},
	{
		variable: "GOMPI_VERBS_DEVICE",
		option:   "WithVerbsDevice",
		doc:      "The RDMA ports that a rank's devices take in turn. Automatic is the host's best port.",
		initial:  "auto",
		want:     "auto or a comma-separated list of name[:port], such as mlx5_0:1",
		value: field[string]{
			in:    func(s *Settings) *string { return &s.Verbs.Device },
			read:  orAuto("", parseText),
			allow: func(text string) bool { return verbs.CheckDevice(text) == nil },
		},
	},
	{
		variable: "GOMPI_VERBS_GID_INDEX",
		option:   "WithVerbsGIDIndex",
		doc:      "The entry of an RDMA port's GID table that is its address. Automatic is a routable RoCE v2 entry.",
		initial:  "auto",
		want:     "auto or an index from 0 to 255",
		value: field[*uint8]{
			in:    func(s *Settings) **uint8 { return &s.Verbs.GIDIndex },
			read:  orAuto(nil, parseIndex),
			allow: func(*uint8) bool { return true },
		},
	},
	{
		variable: "GOMPI_VERBS_PROVIDER",
		option:   "WithVerbsProvider",
		doc:      "What drives the RDMA adapter. Automatic prefers ibverbs, in a binary built with that tag.",
		initial:  "auto",
		want:     "auto, native or ibverbs",
		value: field[string]{
			in:    func(s *Settings) *string { return &s.Verbs.Provider },
			read:  orAuto("", parseText),
			allow: func(name string) bool { return name == "" || name == verbs.Native || name == verbs.Ibverbs },
		},
	},
}

func knownTransports(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(transports, name) })
}

func toggle(in func(*Settings) *bool) value {
	return field[bool]{in: in, read: strconv.ParseBool, allow: func(bool) bool { return true }}
}

func path(in func(*Settings) *string) value {
	return field[string]{in: in, read: parseText, allow: func(string) bool { return true }}
}
