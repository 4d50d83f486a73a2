package launch

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
)

// A job is what every host must know. Agents get it by gob, which unlike JSON keeps
// arguments and variables byte for byte.
type job struct {
	Size, Hosts int
	Secret      []byte
	Programs    []program
	Environ     []string // On top of the host's.
	Bind        bool
	Style       outputStyle

	// The rest is for agents.
	Inherited []string // The launcher's variables, as far as they suit another host.
	Dir       string   // The launcher's working directory, which a host may lack.
	Silence   time.Duration
}

// A part is the ranks on one host.
type part struct {
	Host  string
	Ranks [][]int // By program.
	local bool
}

func (p part) ranks() []int { return slices.Concat(p.Ranks...) }

// divideJob returns the parts in the order of their first ranks. All names of this
// host make one part.
func divideJob(cfg Config) (parts []part) {
	isLocal := localNames()
	index, localIndex, rank := map[string]int{}, -1, 0
	for program, p := range cfg.Programs {
		for i := range p.Ranks {
			host := "localhost"
			if p.Hosts != nil {
				host = p.Hosts[i]
			}
			at, known := index[host]
			if !known {
				local := isLocal(host)
				if at = localIndex; !local || at < 0 {
					at, parts = len(parts), append(parts, part{host, make([][]int, len(cfg.Programs)), local})
				}
				if index[host] = at; local {
					localIndex = at
				}
			}
			parts[at].Ranks[program] = append(parts[at].Ranks[program], rank)
			rank++
		}
	}
	return parts
}

func spansHosts(parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return !p.local })
}

// localNames returns a test for this host's names and addresses. It looks up no
// name, since ssh may have its own meaning for one.
func localNames() func(host string) bool {
	own, _ := os.Hostname()
	short, _, _ := strings.Cut(own, ".")
	interfaceAddrs := sync.OnceValues(net.InterfaceAddrs)
	return func(host string) bool {
		ip, err := netip.ParseAddr(host)
		if err != nil {
			return slices.ContainsFunc([]string{"localhost", own, short, os.Getenv(slurmNodeVariable)},
				func(name string) bool { return strings.EqualFold(name, host) })
		}
		addresses, _ := interfaceAddrs()
		return ip.IsLoopback() || slices.ContainsFunc(addresses, func(a net.Addr) bool {
			return strings.HasPrefix(a.String(), ip.String()+"/")
		})
	}
}

// layout divides this host's CPUs among its ranks.
func (j *job) layout(ranks []int) (bootstrap.Layout, map[int]share) {
	l := bootstrap.Layout{Size: j.Size, Hosts: j.Hosts, Secret: j.Secret, Places: map[int]bootstrap.Place{}}
	shares := map[int]share{}
	for i, s := range divide(hostCPUs(), len(ranks), j.Bind) {
		l.Places[ranks[i]], shares[ranks[i]] = s.Place, s
	}
	return l, shares
}

// hostBound holds the variables that describe a host or a login, and with a final
// underscore their families.
var hostBound = []string{
	"HOME", "USER", "LOGNAME", "SHELL", "HOST", "HOSTNAME", "PWD", "OLDPWD", "TMPDIR", "DISPLAY", "KRB5CCNAME",
	"SSH_", "XDG_", "DBUS_",
}

// portable returns the variables that mean the same on another host.
func portable(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		family, _, _ := strings.Cut(name, "_")
		return slices.Contains(hostBound, name) || name != family && slices.Contains(hostBound, family+"_")
	})
}
