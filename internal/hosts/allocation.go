package hosts

import (
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/nodelist"
)

const slurmNodes, slurmTasks = "SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"

// fileVariables name a scheduler's host file: PBS's, and the two that Kubeflow's
// MPI operator sets.
var fileVariables = []string{"PBS_NODEFILE", "OMPI_MCA_orte_default_hostfile", "HYDRA_HOST_FILE"}

// InSlurm reports whether the variables are those of a Slurm allocation.
func InSlurm(getenv func(string) string) bool {
	return getenv("SLURM_JOB_ID") != "" && getenv(slurmNodes) != ""
}

// Allocated returns the hosts that a scheduler has given to this process, if any.
func Allocated(getenv func(string) string) ([]Host, error) {
	if InSlurm(getenv) {
		return slurmHosts(getenv)
	}
	for _, name := range fileVariables {
		if path := getenv(name); path != "" {
			hosts, err := ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return hosts, nil
		}
	}
	return nil, nil
}

func slurmHosts(getenv func(string) string) ([]Host, error) {
	names, err := nodelist.Expand(getenv(slurmNodes))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", slurmNodes, err)
	}
	// Within a step, such as an interactive shell, the tasks may be the step's.
	slots := parseRuns(getenv(slurmTasks), len(names))
	if slots == nil {
		slots = parseRuns(getenv("SLURM_JOB_CPUS_PER_NODE"), len(names))
	}
	hosts := make([]Host, len(names))
	for i, name := range names {
		if hosts[i].Name = name; slots != nil {
			hosts[i].Slots = slots[i]
		}
	}
	return hosts, nil
}

// parseRuns reads counts such as "2(x3),1". It returns nil unless there are n.
func parseRuns(text string, n int) (counts []int) {
	for run := range strings.SplitSeq(text, ",") {
		first, second, repeated := strings.Cut(strings.TrimSuffix(run, ")"), "(x")
		count, err := parseCount(first)
		times := 1
		if err == nil && repeated {
			times, err = parseCount(second)
		}
		if err != nil || len(counts)+times > n {
			return nil
		}
		for range times {
			counts = append(counts, count)
		}
	}
	if len(counts) != n {
		return nil
	}
	return counts
}
