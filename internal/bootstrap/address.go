package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/internal/nodelist"
)

const loopback = "127.0.0.1"

// spares is how many ports rank 0 may try where nobody has reserved one.
const spares = 4

// Slurm's ranks meet at a port in this range, which is below Linux's ephemeral
// ports and Kubernetes' node ports.
const lowestPort, portRange = 20000, 9000

// An address guides ranks whose launcher offers no store: each works out from its
// variables where rank 0 is.
type address struct {
	env  environment
	rank int
	host string
	// ports are tried in order by rank 0, and by the others until one has the secret.
	ports []int
	// job sets the job apart from others that have the same key.
	job string
	// sharedHome is set if all ranks may be expected to see one home directory.
	sharedHome bool
}

func (a *address) locate(_ context.Context, opts Options) (v venue, err error) {
	if ip, _ := netip.ParseAddr(a.host); a.host == "localhost" || ip.IsLoopback() {
		a.host = loopback
	}
	key, origin, err := userKey(a.env, a.host == loopback || a.sharedHome)
	if err != nil {
		return v, err
	}
	v.Secret, v.advice = derive(key, []byte(a.job)), "all ranks need the same secret, and this one's is from "+origin
	// The name may lead to any interface, and on its own host often to loopback.
	network := hostnet.Network{Outside: a.host != loopback, Silence: opts.Silence}
	for _, port := range a.ports {
		v.Addresses = append(v.Addresses, net.JoinHostPort(a.host, strconv.Itoa(port)))
		if a.rank == 0 && v.listener == nil {
			v.listener, _, err = network.Listen(uint16(port))
		}
	}
	return v, err
}

func (*address) lost() <-chan struct{} { return nil }
func (*address) abort(int)             {}
func (*address) finish()               {}

func portsFrom(first, count int) (ports []int) {
	for port := first; port < min(first+count, 1<<16); port++ {
		ports = append(ports, port)
	}
	return ports
}

func openVariables(env environment, rank, _ int) (guide, error) {
	text := env.get(addressVariable)
	if text == "" {
		return nil, errors.New(addressVariable + " is not set")
	}
	host, portText, _ := net.SplitHostPort(text)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host == "" {
		return nil, fmt.Errorf("%s=%q is not of the form HOST:PORT", addressVariable, text)
	}
	return &address{env: env, rank: rank, host: host, ports: []int{int(port)}}, nil
}

func openTorch(env environment, rank, size int) (guide, error) {
	port, err := env.number([]string{"MASTER_PORT"}, 1, 1<<16-2)
	if err != nil {
		return nil, err
	}
	a := &address{
		env: env, rank: rank, host: env.get("MASTER_ADDR"), ports: []int{port},
		job: env.get("TORCHELASTIC_RUN_ID") + " " + env.get("MASTER_PORT"),
	}
	if env.get("LOCAL_WORLD_SIZE") == strconv.Itoa(size) {
		a.host = loopback
	}
	if a.host == "" {
		return nil, errors.New("MASTER_ADDR is not set")
	}
	if strings.EqualFold(env.get("TORCHELASTIC_USE_AGENT_STORE"), "true") {
		a.ports = portsFrom(port+1, spares) // torchrun holds the port itself.
	}
	return a, nil
}

func openSlurm(env environment, rank, _ int) (guide, error) {
	nodes, err := nodelist.Expand(env.get("SLURM_STEP_NODELIST"))
	if err != nil {
		return nil, fmt.Errorf("SLURM_STEP_NODELIST: %w", err)
	}
	job := strings.Join([]string{env.get("SLURM_CLUSTER_NAME"), env.get("SLURM_JOB_ID"), env.get("SLURM_STEP_ID")}, " ")
	a := &address{env: env, rank: rank, host: nodes[0], job: job, sharedHome: true}
	if len(nodes) == 1 {
		a.host = loopback
	}
	a.ports = portsFrom(lowestPort+int(crc32.ChecksumIEEE([]byte(job))%portRange), spares)
	var low, high uint16
	if n, _ := fmt.Sscanf(env.get("SLURM_STEP_RESV_PORTS"), "%d-%d", &low, &high); n > 0 {
		a.ports = portsFrom(int(low), min(spares, int(max(low, high)-low)+1))
	}
	admitSiblings(os.Getppid())
	return a, nil
}
