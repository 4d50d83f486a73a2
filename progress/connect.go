package progress

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
	"github.com/gompi/gompi/transport/shm"
	"github.com/gompi/gompi/transport/tcp"
	"github.com/gompi/gompi/transport/verbs"
)

// mostDevices bounds the automatic number of devices.
const mostDevices = 4

// backends returns the back ends that the settings allow, best first.
func backends(s settings.Settings, info bootstrap.Info) []transport.Backend {
	switch {
	case s.Backend.Open != nil:
		return []transport.Backend{s.Backend}
	case len(s.Transports) == 0 && info.InProcess:
		return []transport.Backend{inproc.New(inproc.Faults{}).Backend()}
	}
	all := []transport.Backend{shm.Backend(shm.Options{NoSingleCopy: !s.SingleCopy}), verbs.Backend(s.Verbs), tcp.Backend()}
	return slices.DeleteFunc(all, func(b transport.Backend) bool {
		if len(s.Transports) == 0 {
			return b.Name == "shm" && runtime.GOOS != "linux"
		}
		return !slices.Contains(s.Transports, b.Name)
	})
}

// connect opens the devices of the first back end that works on every rank.
func (e *Engine) connect(s settings.Settings, candidates []transport.Backend) error {
	var refusals []error
	for _, b := range candidates {
		ports, mine, problem := e.open(s, b)
		cards, err := e.job.Exchange(mine.encode())
		if err == nil {
			err = e.introduce(s, b.Name, ports, cards)
		}
		if err == nil {
			for _, r := range refusals {
				e.tell(fmt.Sprintf("using %s, because %v", b.Name, r))
			}
			return nil
		}
		for _, p := range ports {
			_ = p.Close() // It has carried nothing.
		}
		if !errors.Is(err, errUnavailable) {
			return err
		}
		// Hardware that is absent, and was not asked for, is no news.
		if len(s.Transports) > 0 || !errors.Is(problem, verbs.ErrNoDevice) {
			refusals = append(refusals, err)
		}
	}
	return errors.Join(refusals...)
}

// open opens this rank's devices. If it cannot, the card says why too.
func (e *Engine) open(s settings.Settings, b transport.Backend) (ports []transport.Device, c card, problem error) {
	info := e.job.Info()
	c = card{transport: b.Name, budget: s.UnexpectedBudget}
	for index := range cmp.Or(s.Devices, min(info.CPUs, mostDevices)) {
		port, err := b.Open(transport.Config{
			Index: index, Secret: info.Secret, Packets: e.packets, Heap: e.heap,
			Inline: s.InlineLimit, HostRanks: info.HostRanks, Notice: e.tell,
		})
		if err != nil {
			c.problem = err.Error()
			return ports, c, err
		}
		ports, c.addresses = append(ports, port), append(c.addresses, port.Address())
	}
	return ports, c, nil
}

var errUnavailable = errors.New("is unavailable")

// introduce numbers the job's endpoints and starts this rank's.
func (e *Engine) introduce(s settings.Settings, name string, ports []transport.Device, cards [][]byte) error {
	peers, owners := make([]peer, len(cards)), make([]int32, 0, len(cards))
	addresses := make([][]byte, 0, len(cards))
	for rank, encoded := range cards {
		c, err := decodeCard(encoded)
		switch {
		case err != nil:
			return fmt.Errorf("rank %d: %w", rank, err)
		case c.transport != name:
			return fmt.Errorf("rank %d uses transport %s and rank %d uses %s; all must allow the same ones",
				e.rank, name, rank, c.transport)
		case c.problem != "":
			return fmt.Errorf("transport %s %w on rank %d: %s", name, errUnavailable, rank, c.problem)
		}
		p := &peers[rank]
		p.first, p.devices, p.budget = uint32(len(addresses)), uint32(len(c.addresses)), c.budget
		for _, a := range c.addresses {
			addresses, owners = append(addresses, a), append(owners, int32(rank))
		}
	}

	e.transport, e.peers, e.owners = name, peers, owners
	e.thresholds = thresholds(s, ports[0].Limits())
	for i, port := range ports {
		d := &device{
			engine: e, table: e.table, port: port, limits: port.Limits(), endpoint: int(peers[e.rank].first) + i,
			links: make([]*link, len(addresses)), settled: make(chan struct{}),
		}
		if e.thresholds.Eager > 0 {
			d.eagerBelow = e.thresholds.Eager + 1
		}
		port.Start(d.endpoint, addresses)
		e.devices = append(e.devices, d)
	}
	return nil
}

func thresholds(s settings.Settings, limits transport.Limits) Thresholds {
	eager := s.EagerLimit
	if eager == settings.Auto {
		eager = limits.Eager
	}
	eager = min(eager, limits.Send, maxEager)
	return Thresholds{Inline: min(limits.Inline, eager), Eager: eager}
}

// A card is what a rank tells all others at the start.
type card struct {
	transport string
	// problem is why the rank cannot use the transport, if it cannot.
	problem   string
	budget    int
	addresses [][]byte
}

// encode writes the budget, then each other field behind its length.
func (c card) encode() []byte {
	b := binary.AppendUvarint(nil, uint64(c.budget))
	for _, field := range append([][]byte{[]byte(c.transport), []byte(c.problem)}, c.addresses...) {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return b
}

var errBadCard = errors.New("malformed start-up card")

func decodeCard(b []byte) (card, error) {
	budget, n := binary.Uvarint(b)
	if n <= 0 || int(budget) < 0 {
		return card{}, errBadCard
	}
	fields := make([][]byte, 0, 3)
	for b = b[n:]; len(b) > 0; {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return card{}, errBadCard
		}
		fields, b = append(fields, b[n:][:size:size]), b[n:][size:]
	}
	if len(fields) < 2 || len(fields) == 2 && len(fields[1]) == 0 {
		return card{}, errBadCard
	}
	return card{transport: string(fields[0]), problem: string(fields[1]), budget: int(budget), addresses: fields[2:]}, nil
}
