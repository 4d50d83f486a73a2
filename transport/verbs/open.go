//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/rxe"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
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
	var tests selfTests
	return func(config transport.Config) (transport.Device, error) {
		ports, err := find()
		if err != nil {
			return nil, fmt.Errorf("verbs: %w", err)
		}
		p := ports[config.Index%len(ports)]
		d, err := newDevice(config, p, o.open(tests.first(p, openNative), config.Notice))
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

// open picks the provider. The native one is passed in, with what it must do first.
func (o Options) open(native openFunc, notice func(string)) openFunc {
	return func(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
		switch o.Provider {
		case Native:
			return native(p, notify)
		case Ibverbs:
			return openIbverbs(p, notify)
		case "":
		default:
			return nil, fmt.Errorf("unknown provider %q; want %s or %s", o.Provider, Native, Ibverbs)
		}
		a, err := openIbverbs(p, notify)
		switch {
		case err == nil:
			return a, nil
		case p.ConnectX() && !o.Requested:
			return nil, fmt.Errorf("%w; the vendor's library cannot stand in: %w", errUntried, err)
		case p.Driver == discover.SoftRoCE, errors.Is(err, ErrNotBuilt):
			return native(p, notify)
		case p.ConnectX():
			notice(fmt.Sprintf("using the native ConnectX provider, because libibverbs fails: %v", err))
			return native(p, notify)
		}
		return nil, err
	}
}

var errUntried = errors.New("the native ConnectX provider has never run on hardware, " +
	"and is used only with -transport shm,verbs or GOMPI_TRANSPORT=shm,verbs")

func openNative(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
	open := rxe.Open
	if p.ConnectX() {
		open = mlx5.Open
	} else if p.Driver != discover.SoftRoCE {
		return nil, fmt.Errorf("the native provider cannot drive %q adapters; build with -tags ibverbs to use the system's libibverbs", p.Driver)
	}
	node, err := uverbs.OpenNode(p.Node)
	if err != nil {
		return nil, err
	}
	return open(node, p.Number, notify)
}
