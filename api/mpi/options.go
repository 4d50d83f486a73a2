package mpi

import (
	"time"

	"github.com/gompi/gompi/progress"
	"github.com/gompi/gompi/transport"
)

// An Option overrides a setting's default and its GOMPI_* variable. Package
// progress's options are the same.
type Option = progress.Option

// WithTransports allows only the named transports.
func WithTransports(names ...string) Option { return progress.WithTransports(names...) }

// WithBackend uses b instead of the built-in transports.
func WithBackend(b transport.Backend) Option { return progress.WithBackend(b) }

// WithDevices sets the number of replicated devices that communicators spread
// over. Ranks may differ in it.
func WithDevices(n int) Option { return progress.WithDevices(n) }

// WithInlineLimit bounds the payload that travels inside its descriptor.
func WithInlineLimit(bytes int) Option { return progress.WithInlineLimit(bytes) }

// WithEagerLimit sets the largest message that is sent before its receive is
// known. Zero makes every send wait, which exposes programs that rely on buffering.
func WithEagerLimit(bytes int) Option { return progress.WithEagerLimit(bytes) }

// WithUnexpectedBudget bounds the memory of messages that the rank has not asked
// for yet. Past it, sends wait for their receives.
func WithUnexpectedBudget(bytes int) Option { return progress.WithUnexpectedBudget(bytes) }

// WithPackets bounds the rank's pool of transport buffers.
func WithPackets(n int) Option { return progress.WithPackets(n) }

// WithSpin sets how long a blocked call polls before it sleeps.
func WithSpin(d time.Duration) Option { return progress.WithSpin(d) }

// WithProgress says who moves messages while no call does: by default, a goroutine
// that sleeps until there is traffic.
func WithProgress(m progress.Mode) Option { return progress.WithProgress(m) }

// WithSilence sets how long a host may fail to answer before the job fails.
// gompirun's own watch on hosts follows only the variable.
func WithSilence(d time.Duration) Option { return progress.WithSilence(d) }

// WithJoinTimeout sets how long a rank waits for all others to join, under a
// launcher other than gompirun.
func WithJoinTimeout(d time.Duration) Option { return progress.WithJoinTimeout(d) }

// WithSingleCopy says whether shared memory may copy straight between processes.
func WithSingleCopy(allowed bool) Option { return progress.WithSingleCopy(allowed) }

// WithTCPInterface says where the rank listens for other hosts: an interface's
// name, a CIDR prefix, or a comma-separated list of which the first that fits counts.
func WithTCPInterface(choice string) Option { return progress.WithTCPInterface(choice) }

// WithVerbsDevice names the RDMA ports to use, as name[:port],…
func WithVerbsDevice(ports string) Option { return progress.WithVerbsDevice(ports) }

// WithVerbsGIDIndex picks an RDMA port's address from its GID table.
func WithVerbsGIDIndex(index uint8) Option { return progress.WithVerbsGIDIndex(index) }

// WithVerbsProvider says what drives the RDMA adapter: "native" or "ibverbs".
func WithVerbsProvider(name string) Option { return progress.WithVerbsProvider(name) }

// WithTimeout ends the job after that long, with a report of what each rank waits for.
func WithTimeout(d time.Duration) Option { return progress.WithTimeout(d) }

// WithCheck turns on the checks of gompirun -check: collectives compare their
// arguments first, every send waits for its receive, and closing reports the requests
// that are left. All ranks must agree on it.
func WithCheck(on bool) Option { return progress.WithCheck(on) }

// WithNoise has the job end with a report of how long its ranks waited for their cores,
// and which processes had them.
func WithNoise(on bool) Option { return progress.WithNoise(on) }
