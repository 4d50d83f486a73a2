package progress

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
	"github.com/gompi/gompi/transport/shm"
	"github.com/gompi/gompi/transport/tcp"
	"github.com/gompi/gompi/transport/verbs"
)

// autoDevices bounds the automatic number of devices.
const autoDevices = 4

// candidates are the back ends that the settings allow.
type candidates struct {
	// near works within a host. Its Open is nil if there is none.
	near transport.Backend
	// far work anywhere, and the best is first.
	far []transport.Backend
}

func backends(s settings.Settings, info bootstrap.Info) (c candidates) {
	auto := len(s.Transports) == 0
	s.Verbs.Requested = !auto
	c.far = slices.DeleteFunc([]transport.Backend{verbs.Backend(s.Verbs), tcp.Backend()}, func(b transport.Backend) bool {
		return !auto && !slices.Contains(s.Transports, b.Name)
	})
	switch {
	case s.Backend.Open != nil:
		c.far = []transport.Backend{s.Backend}
	case auto && info.InProcess:
		c.near = inproc.New(inproc.Faults{}).Backend()
	case auto && runtime.GOOS == "linux" || slices.Contains(s.Transports, "shm"):
		c.near = shm.Backend(shm.Options{NoSingleCopy: !s.SingleCopy})
	}
	return c
}

// A network is a back end that every rank could open.
type network struct {
	transport.Backend
	// cards holds each rank's, which are known to decode.
	cards [][]byte
	// ports are this rank's, until its first devices take them.
	ports []transport.Device
}

func (n *network) card(rank int) card {
	c, _ := decodeCard(n.cards[rank])
	return c
}

// networkTo returns the index of the network that reaches a rank.
func (e *Engine) networkTo(rank int) int {
	if e.peers[rank].host == e.peers[e.rank].host {
		return 0
	}
	return len(e.networks) - 1
}

// A refusal says why a back end does not work on every rank. All find the same.
type refusal struct {
	transport, problem string
	rank               int
	// absent is set if no rank has the hardware.
	absent bool
}

func (r *refusal) Error() string {
	return fmt.Sprintf("transport %s is unavailable on rank %d: %s", r.transport, r.rank, r.problem)
}

// connect learns the job's hosts, and opens the devices: on the near back end
// for this host, and on the first far one that works on every rank for the rest.
func (e *Engine) connect(c candidates) (err error) {
	defer func() {
		for _, n := range e.networks {
			closePorts(n.ports)
			n.ports = nil
		}
	}()
	if err := e.prepareRecording(); err != nil {
		return err
	}
	host, release, err := e.findHost()
	if err != nil {
		return err
	}
	near, err := e.propose(cmp.Or(c.near.Name, c.farName()), c.near, host)
	release()
	var refusals []error
	switch _, refused := errors.AsType[*refusal](err); {
	case refused:
		refusals = append(refusals, err)
	case err != nil:
		return err
	case near.Open != nil:
		e.networks = append(e.networks, near)
	}
	if len(e.networks) == 0 || e.hosts > 1 {
		if err := e.connectFar(c.far, host, refusals); err != nil {
			return err
		}
	}
	if len(e.networks) > 1 && e.aloneOnHost() {
		closePorts(near.ports)
		e.networks = e.networks[1:]
	}
	e.openMeter()
	for index := range int(e.peers[e.rank].devices) {
		var ports []transport.Device
		for _, n := range e.networks {
			ports, n.ports = append(ports, n.ports[0]), n.ports[1:]
		}
		e.devices = append(e.devices, e.newDevice(index, ports))
	}
	e.late.all.Store(new(slices.Clip(e.devices)))
	return nil
}

func (c candidates) farName() string {
	if len(c.far) == 0 {
		return ""
	}
	return c.far[0].Name
}

// connectFar adds the first of the back ends that works on every rank.
func (e *Engine) connectFar(far []transport.Backend, host uint64, refusals []error) error {
	for _, b := range far {
		n, err := e.propose(b.Name, b, host)
		if err == nil {
			e.networks = append(e.networks, n)
			for _, r := range refusals {
				if e.rank == 0 {
					e.tell(fmt.Sprintf("using %s, because %v", b.Name, r))
				}
			}
			return nil
		}
		r, refused := errors.AsType[*refusal](err)
		if !refused {
			return err
		}
		// Hardware that is absent, and was not asked for, is no news.
		if len(e.settings.Transports) > 0 || !r.absent {
			refusals = append(refusals, err)
		}
	}
	if len(refusals) == 0 { // So the near back end works, and the job spans hosts.
		other := 1
		for e.Host(other) == 0 {
			other++
		}
		return fmt.Errorf("ranks 0 and %d cannot share memory, and GOMPI_TRANSPORT allows neither verbs nor tcp", other)
	}
	return errors.Join(refusals...)
}

// propose opens this rank's ports on b, if that has an Open, and swaps cards with
// all ranks.
func (e *Engine) propose(name string, b transport.Backend, host uint64) (n *network, err error) {
	n = &network{Backend: b}
	mine := card{transport: []byte(name), host: host, budget: e.settings.UnexpectedBudget, recording: e.recordingPlan()}
	for index := range cmp.Or(e.settings.Devices, min(e.job.Info().CPUs, autoDevices)) {
		var address []byte
		if b.Open != nil && mine.problem == nil {
			if p, err := b.Open(e.config(index)); err != nil {
				mine.problem, mine.absent = []byte(err.Error()), errors.Is(err, verbs.ErrNoDevice)
			} else {
				n.ports, address = append(n.ports, p), p.Address()
			}
		}
		mine.addresses = appendField(mine.addresses, address)
	}
	if n.cards, err = e.job.Exchange(mine.encode()); err == nil {
		err = e.read(name, n.cards)
	}
	if err != nil {
		closePorts(n.ports)
	}
	return n, err
}

func (e *Engine) config(index int) transport.Config {
	info := e.job.Info()
	c := transport.Config{
		Index: index, Secret: info.Secret, Packets: e.packets, Heap: e.heap,
		Inline: e.settings.InlineLimit, HostRanks: info.HostRanks, Notice: e.tell,
	}
	if e.hosts > 1 && !info.InProcess {
		c.SpansHosts, c.Interface, c.Silence = true, e.settings.TCPInterface, e.settings.Silence
	}
	return c
}

// closePorts closes ports that have carried nothing.
func closePorts(ports []transport.Device) {
	for _, p := range ports {
		_ = p.Close()
	}
}

// read checks a round of cards, and notes each rank's host and devices.
func (e *Engine) read(name string, cards [][]byte) error {
	if e.endpoints = 0; e.peers == nil {
		e.peers = make([]peer, len(cards))
	}
	hosts, absent := map[uint64]int32{}, true
	var r *refusal
	for rank, encoded := range cards {
		c, err := decodeCard(encoded)
		switch {
		case err != nil:
			return fmt.Errorf("rank %d: %w", rank, err)
		case string(c.transport) != name:
			return fmt.Errorf("rank %d uses transport %s and rank %d uses %s; all must allow the same ones",
				e.rank, name, rank, c.transport)
		case len(c.problem) > 0 && (r == nil || r.absent && !c.absent):
			r = &refusal{name, string(c.problem), rank, c.absent}
		}
		absent = absent && c.absent
		host, ok := hosts[c.host]
		if !ok {
			host = int32(len(hosts))
			hosts[c.host] = host
		}
		e.peers[rank].host, e.peers[rank].devices = host, uint32(c.devices)
		e.endpoints += c.devices
	}
	if e.hosts = len(hosts); r == nil {
		return nil
	}
	r.absent = absent
	return r
}

// aloneOnHost reports whether no other rank runs on this host.
func (e *Engine) aloneOnHost() bool {
	for rank := range e.peers {
		if rank != e.rank && e.Host(rank) == e.Host(e.rank) {
			return false
		}
	}
	return true
}

// findHost returns a number that ranks have in common if they can share memory.
// Release must be called once all ranks have theirs.
func (e *Engine) findHost() (host uint64, release func(), err error) {
	info := e.job.Info()
	switch {
	case info.InProcess && e.settings.Host != nil:
		host = uint64(e.settings.Host(e.rank))
	case info.InProcess:
	case info.Launched && info.Hosts == 1: // All have reached one Unix socket: gompirun's.
	default:
		return hostnet.Identify(info.Secret)
	}
	return host, func() {}, nil
}
