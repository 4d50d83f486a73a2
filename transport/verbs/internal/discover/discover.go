// Package discover finds the host's RDMA ports in sysfs and chooses among them.
package discover

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/Mellanox/rdmamap"
)

// ErrNoDevice means that the host has no active RDMA port.
var ErrNoDevice = errors.New("no RDMA device has an active port")

// SoftRoCE is the [Port.Driver] of the kernel's software device.
const SoftRoCE = "rxe"

// A Port is one port of an RDMA device.
type Port struct {
	Device string
	Number uint8
	// Driver names the kernel driver, such as mlx5_core.
	Driver string
	// Node is the path of the character device that takes commands.
	Node string
	// Ethernet is set for RoCE, and clear for InfiniBand.
	Ethernet bool

	state string
	gbps  float64
	// adapter is set for the kind of device whose queue pairs can be connected
	// by hand, which excludes iWARP and EFA.
	adapter bool
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Device, p.Number) }

// Describe gives the port's fabric, speed, driver and state.
func (p Port) Describe() string {
	return fmt.Sprintf("%s, %g Gb/s, driver %s, %s", attribute(p.path("link_layer")), p.gbps, cmp.Or(p.Driver, "unknown"), p.state)
}

// ConnectX reports whether the port is under the driver of ConnectX-4 and later.
func (p Port) ConnectX() bool { return strings.HasPrefix(p.Driver, "mlx5_core") }

func (p Port) path(elem ...string) string {
	return filepath.Join(rdmamap.RdmaClassDir, p.Device, rdmamap.RdmaPortsdir, strconv.Itoa(int(p.Number)), filepath.Join(elem...))
}

// attribute reads a sysfs file. One that cannot be read counts as empty.
func attribute(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// label returns the name in an attribute such as "4: ACTIVE".
func label(path string) string {
	_, name, _ := strings.Cut(attribute(path), ": ")
	return name
}

// List returns all ports, the most promising first: hardware before software,
// InfiniBand before Ethernet, then by speed and by name.
func List() []Port {
	var ports []Port
	for _, name := range rdmamap.GetRdmaDeviceList() {
		dir := filepath.Join(rdmamap.RdmaClassDir, name)
		p := Port{Device: name, adapter: label(filepath.Join(dir, "node_type")) == "CA"}
		if attribute(filepath.Join(dir, "parent")) != "" {
			p.Driver = SoftRoCE
		} else if link, err := os.Readlink(filepath.Join(dir, "device", "driver")); err == nil {
			p.Driver = filepath.Base(link)
		}
		for _, node := range rdmamap.GetRdmaCharDevices(name) {
			if strings.HasPrefix(filepath.Base(node), rdmamap.RdmaUverbsFilxPrefix) {
				p.Node = node
			}
		}
		for _, port := range rdmamap.GetPorts(name) {
			number, err := strconv.ParseUint(port, 10, 8)
			if err != nil {
				continue
			}
			p.Number = uint8(number)
			p.state = label(p.path("state"))
			p.Ethernet = attribute(p.path("link_layer")) == "Ethernet"
			rate, _, _ := strings.Cut(attribute(p.path("rate")), " ")
			p.gbps, _ = strconv.ParseFloat(rate, 64)
			ports = append(ports, p)
		}
	}
	slices.SortFunc(ports, func(a, b Port) int {
		return cmp.Or(cmp.Compare(a.tier(), b.tier()), cmp.Compare(b.gbps, a.gbps),
			cmp.Compare(a.Device, b.Device), cmp.Compare(a.Number, b.Number))
	})
	return ports
}

func (p Port) tier() int {
	switch {
	case p.Driver == SoftRoCE:
		return 2
	case p.Ethernet:
		return 1
	}
	return 0
}

func (p Port) active() bool { return p.state == "ACTIVE" }

// Up reports whether the port is active now.
func (p Port) Up() bool { return label(p.path("state")) == "ACTIVE" }

// usable says why p cannot carry traffic, if so.
func (p Port) usable() error {
	switch {
	case !p.active():
		return fmt.Errorf("port %s is %s, not ACTIVE", p, p.state)
	case !p.adapter:
		return fmt.Errorf("device %s is neither InfiniBand nor RoCE", p.Device)
	case p.Node == "":
		return fmt.Errorf("device %s has no interface for programs; load the ib_uverbs module", p.Device)
	}
	return nil
}

// A Selector names one port of a device, or all its active ones if Port is zero.
type Selector struct {
	Device string
	Port   uint8
}

// Parse reads a list of the form name[:port],… An empty text is an empty list.
func Parse(text string) ([]Selector, error) {
	if text == "" {
		return nil, nil
	}
	var selectors []Selector
	for item := range strings.SplitSeq(text, ",") {
		name, port, hasPort := strings.Cut(strings.TrimSpace(item), ":")
		number, err := strconv.ParseUint(port, 10, 8)
		if name == "" || hasPort && (err != nil || number == 0) {
			return nil, fmt.Errorf("%q is not of the form name[:port], with ports counted from 1", item)
		}
		selectors = append(selectors, Selector{name, uint8(number)})
	}
	return selectors, nil
}

// Choose returns the selected ports in order, all usable. Without selectors it
// returns the best port alone, since nothing says that two share a fabric.
func Choose(selectors []Selector) ([]Port, error) {
	all := List()
	if len(selectors) == 0 {
		if i := slices.IndexFunc(all, func(p Port) bool { return p.usable() == nil }); i >= 0 {
			return all[i : i+1], nil
		}
		if i := slices.IndexFunc(all, Port.active); i >= 0 {
			return nil, all[i].usable()
		}
		return nil, ErrNoDevice
	}
	var chosen []Port
	for _, s := range selectors {
		ports, err := s.match(all)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, ports...)
	}
	return chosen, nil
}

func (s Selector) match(all []Port) ([]Port, error) {
	var ports []Port
	var unusable error
	for _, p := range all {
		if p.Device != s.Device || s.Port != 0 && s.Port != p.Number {
			continue
		}
		if err := p.usable(); err != nil {
			unusable = err
		} else {
			ports = append(ports, p)
		}
	}
	switch {
	case len(ports) > 0:
		return ports, nil
	case unusable != nil:
		return nil, unusable
	case s.Port != 0:
		return nil, fmt.Errorf("no RDMA port %s:%d; this host has %v", s.Device, s.Port, all)
	}
	return nil, fmt.Errorf("no RDMA device %q; this host has %v", s.Device, all)
}
