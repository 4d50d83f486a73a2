package main

import "golang.org/x/sys/unix"

// allowedCores returns the cores on which the calling thread may run.
func allowedCores() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cores []int
	for core, n := 0, set.Count(); len(cores) < n; core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

func pinThread(core int) error {
	var set unix.CPUSet
	set.Set(core)
	return unix.SchedSetaffinity(0, &set)
}
