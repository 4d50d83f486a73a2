package launch

import (
	"runtime"

	"github.com/gompi/gompi/internal/bootstrap"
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

// run returns the i'th of n runs that cover [0, total). The first runs are
// longer by one if the division leaves a remainder.
func run(total, n, i int) (low, high int) {
	start := func(i int) int { return i*(total/n) + min(i, total%n) }
	return start(i), start(i + 1)
}
