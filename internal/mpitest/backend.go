package mpitest

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
)

// A Backend is one way of connecting a job's ranks.
type Backend struct {
	Name string
	// Transport is the name of a built-in transport, or empty for package inproc.
	Transport string
	// Processes is set if each rank is a process.
	Processes bool
	// Placement, if set, spreads the ranks over simulated hosts. Transport then
	// joins the ranks of each host, and the transport far the hosts.
	Placement Placement
	far       string

	faults inproc.Faults
	extra  []mpi.Option
	// absent is set where the back end runs only if it is asked for by name.
	absent bool
}

const noShm = runtime.GOOS != "linux"

var twoCopies = []mpi.Option{mpi.WithSingleCopy(false)}

// everyThird puts ranks 1, 4, 7 and so on on a second host.
func everyThird(rank int) int { return rank % 3 % 2 }

// backends is the one list of them.
var backends = []Backend{
	{Name: "inproc"},
	{Name: "inproc-faults", faults: inproc.Faults{Retry: 0.2, Delay: 0.3, Refuse: 0.2, Queue: 2, HostCopies: true}},
	{Name: "inproc-read", faults: inproc.Faults{Delay: 0.5, Refuse: 0.1, Withhold: transport.Write}},
	{Name: "inproc-write", faults: inproc.Faults{Retry: 0.1, Refuse: 0.1, Withhold: transport.Read}},
	{Name: "inproc-send", faults: inproc.Faults{Delay: 0.1, Queue: 1, Withhold: transport.Read | transport.Write}},
	{Name: "shm", Transport: "shm", absent: noShm},
	{Name: "shm-copy", Transport: "shm", extra: twoCopies, absent: noShm},
	{Name: "tcp", Transport: "tcp"},
	{Name: "mixed", Transport: "shm", Placement: everyThird, far: "tcp", absent: noShm},
	{Name: "procs-shm", Transport: "shm", Processes: true, absent: noShm},
	{Name: "procs-tcp", Transport: "tcp", Processes: true},
	{Name: "verbs", Transport: "verbs", absent: true},
	{Name: "mixed-verbs", Transport: "shm", Placement: everyThird, far: "verbs", absent: true},
	{Name: "procs-verbs", Transport: "verbs", Processes: true, absent: true},
}

// InProcess chooses the back ends whose ranks are goroutines; see [Job.Only].
func InProcess(b Backend) bool { return !b.Processes }

// Processes chooses the back ends whose ranks are processes; see [Job.Only].
func Processes(b Backend) bool { return b.Processes }

// Plain chooses the back ends with default settings and no faults; see [Job.Only].
func Plain(b Backend) bool { return b.faults == inproc.Faults{} && b.extra == nil }

// options returns those of one job.
func (b Backend) options() []mpi.Option {
	if b.Placement != nil {
		return []mpi.Option{mpi.WithTransports(b.Transport, b.far), OnHosts(b.Placement)}
	}
	if b.Transport != "" {
		return append([]mpi.Option{mpi.WithTransports(b.Transport)}, b.extra...)
	}
	b.faults.Seed = Seed()
	return []mpi.Option{mpi.WithBackend(inproc.New(b.faults).Backend())}
}

// choose returns the named back ends, or with no names all that are present.
func choose(names []string) (chosen []Backend, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(backends), func(b Backend) bool { return b.absent }), nil
	}
	var known []string
	for _, b := range backends {
		known = append(known, b.Name)
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("%q is not among %q", name, known)
		}
		chosen = append(chosen, backends[i])
	}
	return chosen, nil
}
