package progress

import (
	"time"

	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport"
)

// An Option overrides a setting's default and its GOMPI_* variable.
type Option = settings.Option

// WithTransports allows only the named transports.
func WithTransports(names ...string) Option {
	return func(s *settings.Settings) { s.Transports = names }
}

// WithBackend uses b instead of the built-in transports.
func WithBackend(b transport.Backend) Option {
	return func(s *settings.Settings) { s.Backend = b }
}

// WithDevices sets the number of replicated devices. Ranks may differ in it.
func WithDevices(n int) Option {
	return func(s *settings.Settings) { s.Devices = n }
}

// WithInlineLimit bounds [Thresholds.Inline].
func WithInlineLimit(bytes int) Option {
	return func(s *settings.Settings) { s.InlineLimit = bytes }
}

// WithEagerLimit sets [Thresholds.Eager].
func WithEagerLimit(bytes int) Option {
	return func(s *settings.Settings) { s.EagerLimit = bytes }
}

// WithUnexpectedBudget bounds the memory of eager messages that the rank has
// not asked for yet.
func WithUnexpectedBudget(bytes int) Option {
	return func(s *settings.Settings) { s.UnexpectedBudget = bytes }
}

// WithPackets bounds the rank's packet pool.
func WithPackets(n int) Option {
	return func(s *settings.Settings) { s.Packets = n }
}

// WithSpin sets how long a waiter polls before it sleeps.
func WithSpin(d time.Duration) Option {
	return func(s *settings.Settings) { s.Spin = d }
}

// WithProgress sets the [Mode] that devices start in.
func WithProgress(m Mode) Option {
	return func(s *settings.Settings) { s.Progress = m }
}

// WithSilence sets how long a host may fail to answer before the job fails.
// gompirun's own watch on hosts follows only the variable.
func WithSilence(d time.Duration) Option {
	return func(s *settings.Settings) { s.Silence = d }
}

// WithJoinTimeout sets how long a rank waits for all others to join, under a
// launcher other than gompirun.
func WithJoinTimeout(d time.Duration) Option {
	return func(s *settings.Settings) { s.JoinTimeout = d }
}

// WithSingleCopy says whether shared memory may copy straight between
// processes, with process_vm_readv and process_vm_writev.
func WithSingleCopy(allowed bool) Option {
	return func(s *settings.Settings) { s.SingleCopy = allowed }
}

// WithTCPInterface says where the rank listens for other hosts: an interface's
// name, a CIDR prefix, or a comma-separated list of which the first that fits counts.
func WithTCPInterface(choice string) Option {
	return func(s *settings.Settings) { s.TCPInterface = choice }
}

// WithVerbsDevice names the RDMA ports to use, as name[:port],…
func WithVerbsDevice(ports string) Option {
	return func(s *settings.Settings) { s.Verbs.Device = ports }
}

// WithVerbsGIDIndex picks an RDMA port's address from its GID table.
func WithVerbsGIDIndex(index uint8) Option {
	return func(s *settings.Settings) { s.Verbs.GIDIndex = &index }
}

// WithVerbsProvider says what drives the RDMA adapter: "native" or "ibverbs".
func WithVerbsProvider(name string) Option {
	return func(s *settings.Settings) { s.Verbs.Provider = name }
}

// WithTimeout ends the job after that long, with a report of what each rank waits for.
func WithTimeout(d time.Duration) Option {
	return func(s *settings.Settings) { s.Timeout = d }
}

// WithCheck makes every send wait for its receive, and closing report the requests
// that are left. Package mpi then compares the arguments of collectives too.
func WithCheck(on bool) Option {
	return func(s *settings.Settings) { s.Check = on }
}

// WithNoise has the job end with a report of how long its ranks waited for their cores,
// and which processes had them.
func WithNoise(on bool) Option {
	return func(s *settings.Settings) { s.Noise = on }
}

// WithProfile has the job write profile.json and report.html to a directory. Only rank
// 0's setting counts, as with the other options for recording.
func WithProfile(dir string) Option {
	return func(s *settings.Settings) { s.Profile = dir }
}

// WithTrace has the job write its timeline to a file, which Perfetto opens.
func WithTrace(file string) Option {
	return func(s *settings.Settings) { s.Trace = file }
}

// WithTraceEvents bounds the events of a trace, which the ranks share equally.
func WithTraceEvents(n int) Option {
	return func(s *settings.Settings) { s.TraceEvents = n }
}
