package launch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// affinity lists the CPUs that this process may run on.
func affinity() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var mask []int
	for cpu, count := 0, set.Count(); len(mask) < count; cpu++ {
		if set.IsSet(cpu) {
			mask = append(mask, cpu)
		}
	}
	sortByTopology(mask, os.DirFS("/sys/devices/system/cpu"))
	return mask
}

// sortByTopology orders CPUs by socket and core. Their numbers often put the
// threads of a core far apart, which would have two ranks share every core.
func sortByTopology(mask []int, sys fs.FS) {
	first := func(cpu int, file string) (n int) {
		text, _ := fs.ReadFile(sys, fmt.Sprintf("cpu%d/topology/%s", cpu, file))
		_, _ = fmt.Sscanf(string(text), "%d", &n) // What is unknown counts as equal.
		return n
	}
	type location struct{ socket, core int }
	at := map[int]location{}
	for _, cpu := range mask {
		at[cpu] = location{first(cpu, "physical_package_id"), first(cpu, "thread_siblings_list")}
	}
	slices.SortFunc(mask, func(a, b int) int {
		return cmp.Or(at[a].socket-at[b].socket, at[a].core-at[b].core, a-b)
	})
}

// pin confines the calling goroutine to the given CPUs, if any, until unpin. A
// child inherits that, and so is confined before its runtime counts CPUs or
// starts threads. Where the system forbids pinning, ranks run unpinned.
func pin(cpus []int) (unpin func()) {
	var before, set unix.CPUSet
	if cpus == nil || unix.SchedGetaffinity(0, &before) != nil {
		return func() {}
	}
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	runtime.LockOSThread()
	_ = unix.SchedSetaffinity(0, &set)
	return func() {
		_ = unix.SchedSetaffinity(0, &before)
		runtime.UnlockOSThread()
	}
}
