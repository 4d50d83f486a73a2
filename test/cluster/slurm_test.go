//go:build cluster && linux

package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Ranks inherit the variables of the allocation and of the step that their own
// launcher runs in, which describe another job than theirs.
func TestInsideAllocations(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.StartSlurm()
	const allocate = "salloc --quiet -N2 "
	for command, ranks := range map[string]int{
		allocate + "-n4 " + peer("mpich5/bin/mpiexec") + " -n 3":                     3,
		allocate + "-n4 " + peer("openmpi/bin/mpirun") + " --allow-run-as-root -n 3": 3,
		allocate + "--ntasks-per-node=1 --cpus-per-task=2 gompirun -n 6":             6,
		allocate + "-n4 srun -N1 -n1 gompirun -ppn 1":                                2,
		allocate + "-n4 gompirun -host n2:3":                                         3,
		allocate + "-n4":                                                             1,
	} {
		b.ClearSlurm()
		output := b.newJob(t).start(b.N1, append(strings.Fields(command), b.Path("bin/hello"))...).succeed()
		assert.Equal(t, ranks, strings.Count(output, "hello from rank"), command)
		assert.Equal(t, 1, strings.Count(output, "the ranks add up to"), command)
	}
}

func TestSlurmFailures(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.StartSlurm()
	t.Run("a node is not in the allocation", func(t *testing.T) {
		j := b.newJob(t).start(b.N1, "salloc", "--quiet", "-N2", "gompirun", "-host", "n2,n3", "true")
		assert.Equal(t, 1, j.wait())
		assert.Regexp(t, `gompirun: host n[23]: srun exited with status`, j.output())
	})
	for _, mpi := range []string{"none", "pmi2", "pmix"} {
		srun := []string{"GOMPI_JOIN_TIMEOUT=1s", "srun", "--mpi=" + mpi, "-N2", "-n4"}
		t.Run(mpi+"/a rank never joins", func(t *testing.T) {
			b.ClearSlurm()
			j := b.newJob(t).start(b.N1, append(srun, "sh", "-c", `[ $SLURM_PROCID = 2 ] || exec hello`)...)
			assert.NotZero(t, j.wait())
			assert.Contains(t, j.output(), "timed out after 1s (GOMPI_JOIN_TIMEOUT)")
		})
		if mpi == "none" {
			continue
		}
		t.Run(mpi+"/a stopped rank is ended", func(t *testing.T) {
			b.ClearSlurm()
			j := b.newJob(t).start(b.N1, append(srun[1:], "rank", "wait", "none")...)
			pids := j.ready()
			b.N2.Shell("kill -STOP " + pids[2] + "; kill -KILL " + pids[3])
			assert.NotZero(t, j.wait())
		})
	}
}
