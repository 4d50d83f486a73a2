// Package hostnet finds a host's place in the network: which ranks share it, at
// which addresses others can reach it, and by which of theirs it reaches them.
//
// No rule can tell which interface leads to a peer. So a host offers all its
// plausible addresses, the likeliest first, and a dialler tries them in turn until
// one passes the job's handshake.
package hostnet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// MaxAddresses is the most addresses that a host offers.
const MaxAddresses = 8

// An address is one that an interface of this host has.
type address struct {
	netip.Prefix
	name string
	// speed is the link's, in Mbit/s, or zero if it is unknown.
	speed int
}

// ownAddresses lists those of the interfaces that are up.
func ownAddresses() (own []address, err error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := i.Addrs() // It may have just gone.
		for _, p := range prefixes(addrs) {
			own = append(own, address{p, i.Name, linkSpeed(i.Name)})
		}
	}
	return own, nil
}

// prefixes leaves out link-local IPv6 addresses: they mean nothing without the name
// of the dialler's interface.
func prefixes(addrs []net.Addr) (usable []netip.Prefix) {
	for _, a := range addrs {
		if p, err := netip.ParsePrefix(a.String()); err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
			usable = append(usable, p)
		}
	}
	return usable
}

func linkSpeed(name string) int {
	text, _ := os.ReadFile("/sys/class/net/" + name + "/speed")
	speed, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(speed, 0)
}

// guestNetworks start the names of the interfaces that lead to a host's own
// containers and virtual machines.
var guestNetworks = []string{"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr", "vboxnet", "vmnet", "kube-"}

// unlikely reports whether a is rarely the way to another host.
func (a address) unlikely() bool {
	return a.Addr().IsLinkLocalUnicast() ||
		slices.ContainsFunc(guestNetworks, func(prefix string) bool { return strings.HasPrefix(a.name, prefix) })
}

// CheckInterface reports whether text can be a choice of interface: empty, or a
// comma-separated list of interface names, addresses and CIDR prefixes.
func CheckInterface(text string) bool {
	return text == "" || !slices.ContainsFunc(splitChoice(text), func(item string) bool {
		_, err := netip.ParsePrefix(item)
		return err != nil && (item == "" || strings.ContainsAny(item, "/ \t"))
	})
}

func splitChoice(text string) []string {
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func (a address) matches(item string) bool {
	if p, err := netip.ParsePrefix(item); err == nil {
		return p.Contains(a.Addr())
	}
	ip, _ := netip.ParseAddr(item)
	return item == a.name || ip == a.Addr()
}

// Addresses returns those at which other hosts may reach this one, the best first.
// A choice of interface, unless it is empty, leaves one: the best that fits the
// first item that any fits.
func Addresses(choice string) ([]netip.Addr, error) {
	own, err := ownAddresses()
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	return choose(own, choice)
}

func choose(own []address, choice string) (chosen []netip.Addr, err error) {
	slices.SortStableFunc(own, func(a, b address) int {
		return cmp.Or(falseFirst(a.unlikely(), b.unlikely()), b.speed-a.speed, falseFirst(a.Addr().Is6(), b.Addr().Is6()))
	})
	if choice != "" {
		for _, item := range splitChoice(choice) {
			if i := slices.IndexFunc(own, func(a address) bool { return a.matches(item) }); i >= 0 {
				return []netip.Addr{own[i].Addr()}, nil
			}
		}
		var have []string
		for _, a := range own {
			have = append(have, a.name+" "+a.String())
		}
		return nil, fmt.Errorf("GOMPI_TCP_INTERFACE=%q fits none of this host's addresses: %s", choice, strings.Join(have, ", "))
	}
	// One address of each subnet of an interface will do.
	seen := map[address]bool{}
	for _, a := range own {
		subnet := address{Prefix: a.Masked(), name: a.name}
		if !a.Addr().IsLoopback() && !seen[subnet] && len(chosen) < MaxAddresses {
			seen[subnet], chosen = true, append(chosen, a.Addr())
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("this host has no address that another could reach")
	}
	return chosen, nil
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// order arranges another host's addresses for dialling from one that has own.
// Those on a common subnet come first. Those that both hosts have, such as
// docker0's, would lead back here, and are dropped unless there are no others.
func order(own []netip.Prefix, remote []netip.AddrPort) []netip.AddrPort {
	foreign := slices.DeleteFunc(slices.Clone(remote), func(r netip.AddrPort) bool {
		return slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == r.Addr() })
	})
	if len(foreign) == 0 {
		return remote
	}
	routed := func(r netip.AddrPort) bool {
		return !slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Contains(r.Addr()) })
	}
	slices.SortStableFunc(foreign, func(a, b netip.AddrPort) int { return falseFirst(routed(a), routed(b)) })
	return foreign
}
