package bootstrap

import (
	"context"
	"fmt"
)

// A launcher is something other than gompirun that starts ranks. It is known by
// the variables that it gives them.
type launcher struct {
	name  string
	marks []string // Any of them betrays it,
	needs string   // provided that this one, if named, is set too.
	// The first of each list that is set holds the number.
	rank, size []string
	open       func(env environment, rank, size int) (guide, error)
}

// A guide leads a job's ranks to rank 0, by the means that a launcher offers.
type guide interface {
	// locate finds out where the ranks meet. For rank 0, it also listens there.
	locate(ctx context.Context, opts Options) (venue, error)
	// lost is closed if the launcher is seen to die. It is nil if there is no
	// connection to the launcher, and the other two then do nothing.
	lost() <-chan struct{}
	// abort asks the launcher to end all ranks.
	abort(status int)
	// finish says that the rank has left.
	finish()
}

// launchers has the innermost first, since ranks inherit the variables of
// whatever started their launcher.
var launchers = []launcher{
	{
		name: "plain variables", marks: []string{sizeVariable},
		rank: []string{rankVariable, "JOB_COMPLETION_INDEX"}, size: []string{sizeVariable}, open: openVariables,
	},
	{
		name: "torchrun", marks: []string{"TORCHELASTIC_RUN_ID"},
		rank: []string{"RANK"}, size: []string{"WORLD_SIZE"}, open: openTorch,
	},
	{
		name: "Open MPI's mpirun", marks: []string{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
		rank: []string{"OMPI_COMM_WORLD_RANK"}, size: []string{"OMPI_COMM_WORLD_SIZE"}, open: openPMIx,
	},
	{
		name: "a PMI launcher such as mpiexec", marks: []string{"PMI_SIZE", "PMI_RANK", "PMI_FD", "PMI_PORT"},
		rank: []string{"PMI_RANK"}, size: []string{"PMI_SIZE"}, open: openPMI,
	},
	{
		name: "a PMIx launcher", marks: []string{"PMIX_RANK"},
		rank: []string{"PMIX_RANK"}, size: []string{"SLURM_STEP_NUM_TASKS"}, open: openPMIx,
	},
	{
		name: "Slurm's srun", marks: []string{"SLURM_STEP_NUM_TASKS"},
		rank: []string{"SLURM_PROCID"}, size: []string{"SLURM_STEP_NUM_TASKS"}, open: openSlurm,
	},
	{
		name: "a launcher such as torchrun", marks: []string{"WORLD_SIZE"}, needs: "RANK",
		rank: []string{"RANK"}, size: []string{"WORLD_SIZE"}, open: openTorch,
	},
	{
		name: "plain variables", marks: []string{addressVariable, "JOB_COMPLETION_INDEX"},
		rank: []string{rankVariable, "JOB_COMPLETION_INDEX"}, size: []string{sizeVariable}, open: openVariables,
	},
}

// detect returns the launcher that started this process, if any, and the variable
// that shows it.
func detect(env environment) (*launcher, string) {
	for i, l := range launchers {
		if mark := env.first(l.marks...); mark != "" && (l.needs == "" || env.get(l.needs) != "") {
			return &launchers[i], mark
		}
	}
	return nil, ""
}

func (l *launcher) join(env environment, opts Options) (Job, error) {
	size, err := env.number(l.size, 1, MaxRanks)
	if err != nil {
		return nil, unusable(err)
	}
	if size == 1 {
		return alone()
	}
	rank, err := env.number(l.rank, 0, size-1)
	if err != nil {
		return nil, unusable(err)
	}
	open := l.open
	if env.get(addressVariable) != "" {
		open = openVariables
	}
	g, err := open(env, rank, size)
	if err != nil {
		return nil, unusable(err)
	}
	return meet(g, rank, size, opts)
}

func unusable(err error) error {
	return fmt.Errorf("%w; start the program with gompirun -n N, or give each rank %s, %s and, as %s, "+
		"the HOST:PORT of rank 0; for a job of one rank, set %[3]s=1", err, rankVariable, sizeVariable, addressVariable)
}
