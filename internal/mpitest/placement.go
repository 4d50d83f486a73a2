package mpitest

import (
	"slices"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/settings"
)

// A Placement returns a number for the simulated host of each rank.
type Placement func(rank int) int

// OnHosts spreads ranks that are goroutines over simulated hosts, for [mpi.Run] or
// [Job.Options]. TCP on loopback joins the hosts, and shm or inproc the ranks of
// each. A back end from [mpi.WithBackend] joins all, which suits very many ranks.
// Ranks that are processes ignore the placement.
func OnHosts(p Placement) mpi.Option {
	return func(s *settings.Settings) {
		if s.Host = p; slices.Equal(s.Transports, []string{"shm"}) {
			s.Transports = []string{"shm", "tcp"}
		}
	}
}

// Block gives each host that many consecutive ranks.
func Block(ranks int) Placement { return func(rank int) int { return rank / ranks } }

// Cyclic deals the ranks out to that many hosts in turn.
func Cyclic(hosts int) Placement { return func(rank int) int { return rank % hosts } }

// Listed puts rank i on hosts[i].
func Listed(hosts ...int) Placement { return func(rank int) int { return hosts[rank] } }
