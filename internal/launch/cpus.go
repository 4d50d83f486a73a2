package launch

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/runs"
)

// cpus is what the launcher may use of its host.
type cpus struct {
	// mask lists the CPUs allowed, with neighbours in the machine side by
	// side. It is nil where processes cannot be pinned.
	mask []int
	// usable is their number, or less under a cgroup's quota.
	usable int
}

func hostCPUs() cpus {
	// The runtime's default minds quotas; a GOMAXPROCS variable is the ranks'.
	runtime.SetDefaultGOMAXPROCS()
	return cpus{mask: affinity(), usable: runtime.GOMAXPROCS(0)}
}

// A share is one rank's part of the CPUs.
type share struct {
	bootstrap.Place
	pinned []int // Nil if the rank is not pinned.
	procs  int   // Its GOMAXPROCS.
}

// divide gives each rank a run of the mask, unless ranks outnumber usable CPUs.
// GOMAXPROCS is at least two, so that background progress need not wait for a
// computing goroutine to be preempted.
func divide(host cpus, ranks int, bind bool) []share {
	shares := make([]share, ranks)
	for rank := range shares {
		low, high := run(host.usable, ranks, rank)
		own := max(1, high-low)
		s := share{Place: bootstrap.Place{HostRanks: ranks, HostCPUs: host.usable, CPUs: own}, procs: max(2, own)}
		if !bind {
			s.procs = max(2, host.usable)
		} else if ranks <= min(host.usable, len(host.mask)) {
			low, high = run(len(host.mask), ranks, rank)
			s.pinned = host.mask[low:high]
		}
		shares[rank] = s
	}
	return shares
}

// DescribeCPUs says which of this host's CPUs a job may use, and how so many ranks
// would share them.
func DescribeCPUs(ranks int, bind bool) string { return hostCPUs().describe(ranks, bind) }

func (host cpus) describe(ranks int, bind bool) string {
	const mostRanks = 8
	lines := []string{fmt.Sprint(host.usable, " usable")}
	if len(host.mask) > host.usable {
		lines[0] += fmt.Sprintf(", by a cgroup's quota, of the %d allowed", len(host.mask))
	}
	shares := divide(host, ranks, bind)
	if shares[0].pinned == nil {
		lines = append(lines, fmt.Sprintf("with -n %d here, no rank is pinned, and each has GOMAXPROCS=%d", ranks, shares[ranks-1].procs))
		return strings.Join(lines, "\n")
	}
	for rank, s := range shares[:min(ranks, mostRanks)] {
		lines = append(lines, fmt.Sprintf("rank %d of %d here gets CPUs %s and GOMAXPROCS=%d", rank, ranks, runs.Format(s.pinned), s.procs))
	}
	return strings.Join(lines, "\n")
}

// run returns the i'th of n runs that cover [0, total). The first runs are
// longer by one if the division leaves a remainder.
func run(total, n, i int) (low, high int) {
	start := func(i int) int { return i*(total/n) + min(i, total%n) }
	return start(i), start(i + 1)
}
