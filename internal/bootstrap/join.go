package bootstrap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The variables that gompirun gives to a rank.
const (
	rankVariable    = "GOMPI_RANK"
	sizeVariable    = "GOMPI_SIZE"
	controlVariable = "GOMPI_CONTROL"
	secretVariable  = "GOMPI_SECRET"
)

// Variables names the variables that gompirun gives to a rank.
func Variables() []string {
	return []string{rankVariable, sizeVariable, controlVariable, secretVariable}
}

// Getenv returns the last value of name in environ, without surrounding space.
func Getenv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Join joins the job that environ describes. With no launcher, that is a job
// of one rank. A launcher that gompi cannot use is an error, so that N
// processes never become N jobs.
func Join(environ []string) (Job, error) {
	if Getenv(environ, controlVariable) != "" {
		return dial(environ)
	}
	if err := refuseForeign(environ); err != nil {
		return nil, err
	}
	jobs, err := InProcess(1)
	if err != nil {
		return nil, err
	}
	return jobs[0], nil
}

// A foreignLauncher is known by the variables that it gives to its ranks.
type foreignLauncher struct {
	name  string
	size  string   // Holds the job's size.
	needs string   // If not empty, size means nothing without this one.
	marks []string // Betray a job of unknown size where no size is set.
}

var foreignLaunchers = []foreignLauncher{
	{name: "a PMI launcher such as mpiexec", size: "PMI_SIZE", marks: []string{"PMI_RANK", "PMI_FD", "PMI_PORT"}},
	{name: "a PMIx launcher such as mpirun", size: "OMPI_COMM_WORLD_SIZE", marks: []string{"PMIX_RANK", "OMPI_COMM_WORLD_RANK"}},
	{name: "Slurm's srun", size: "SLURM_STEP_NUM_TASKS"},
	{name: "a launcher such as torchrun", size: "WORLD_SIZE", needs: "RANK"},
	{name: "something other than gompirun", size: sizeVariable},
}

// refuseForeign returns an error if another launcher started this process as
// one of several, or as one of a number that it does not tell.
func refuseForeign(environ []string) error {
	refuse := func(l foreignLauncher, variable string) error {
		return fmt.Errorf("%s started this process (%s=%s), and gompi cannot join its job; "+
			"start the program with gompirun -n N, or clear that launcher's variables to run a job of one rank",
			l.name, variable, Getenv(environ, variable))
	}
	alone := false
	for _, l := range foreignLaunchers {
		size, err := strconv.Atoi(Getenv(environ, l.size))
		if err != nil || l.needs != "" && Getenv(environ, l.needs) == "" {
			continue
		}
		if size > 1 {
			return refuse(l, l.size)
		}
		alone = true
	}
	for _, l := range foreignLaunchers {
		for _, mark := range l.marks {
			if !alone && Getenv(environ, mark) != "" {
				return refuse(l, mark)
			}
		}
	}
	return nil
}
