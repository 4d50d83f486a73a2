//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/rxe"
)

// A port is where a device meets the fabric.
type port struct {
	discover.Port
	gid discover.GID
}

func (p port) String() string { return fmt.Sprintf("port %s, %s", p.Port, p.gid) }

// An openFunc opens a port through some provider.
type openFunc func(discover.Port, provider.Notify) (provider.Adapter, error)

func opener(o Options) func(transport.Config) (transport.Device, error) {
	find := sync.OnceValues(o.ports)
	return func(config transport.Config) (transport.Device, error) {
		ports, err := find()
		if err != nil {
			return nil, fmt.Errorf("verbs: %w", err)
		}
		p := ports[config.Index%len(ports)]
		d, err := newDevice(config, p, o.open)
		if err != nil {
			return nil, fmt.Errorf("verbs: port %s: %w", p.Port, err)
		}
		return d, nil
	}
}

func (o Options) ports() ([]port, error) {
	selectors, err := discover.Parse(o.Device)
	if err != nil {
		return nil, err
	}
	chosen, err := discover.Choose(selectors)
	if err != nil {
		return nil, err
	}
	ports := make([]port, len(chosen))
	for i, p := range chosen {
		ports[i].Port = p
		if o.GIDIndex != nil {
			ports[i].gid, err = p.GID(*o.GIDIndex)
		} else {
			ports[i].gid, err = p.BestGID()
		}
		if err != nil {
			return nil, err
		}
	}
	return ports, nil
}

func (o Options) open(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
	switch o.Provider {
	case Native:
		return openNative(p, notify)
	case Ibverbs:
		return openIbverbs(p, notify)
	case "":
		a, err := openIbverbs(p, notify)
		if errors.Is(err, errNotBuilt) || err != nil && p.Driver == discover.SoftRoCE {
			return openNative(p, notify)
		}
		return a, err
	}
	return nil, fmt.Errorf("unknown provider %q; want %s or %s", o.Provider, Native, Ibverbs)
}

var errNotBuilt = errors.New("this binary lacks the ibverbs provider; build it with -tags ibverbs")

func openNative(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
	if p.Driver == discover.SoftRoCE {
		return rxe.Open(p.Node, p.Number, notify)
	}
	return nil, fmt.Errorf("the native provider cannot drive %q adapters; build with -tags ibverbs to use the system's libibverbs", p.Driver)
}
