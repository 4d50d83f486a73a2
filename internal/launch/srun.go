package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/internal/settings"
)

// slurmNodeVariable holds Slurm's name for the host that a task runs on.
const slurmNodeVariable = "SLURMD_NODENAME"

// startSrun starts all agents as one step. srun gives each the same input, and
// works on its output, so they call back instead.
func (s *supervisor) startSrun(ctx context.Context, self parcel, remotes []*remote, set settings.Settings) error {
	path, err := exec.LookPath("srun")
	if err != nil {
		return fmt.Errorf("this is a Slurm allocation, so gompirun needs srun or -ssh: %w", err)
	}
	network := hostnet.Network{Outside: true, Interface: set.TCPInterface, Silence: set.Silence}
	listener, target, err := bootstrap.Offer(network, auth.NewSecret())
	if err != nil {
		return err
	}
	var nodes []string
	calls := map[string]chan net.Conn{}
	for _, r := range remotes {
		if r.local {
			r.Host = cmp.Or(os.Getenv(slurmNodeVariable), r.Host)
		}
		nodes, calls[r.Host] = append(nodes, r.Host), make(chan net.Conn)
	}
	go auth.Serve(ctx, listener, target.Secret, func(conn net.Conn, node []byte) {
		select {
		case calls[string(node)] <- conn:
			<-ctx.Done()
		case <-ctx.Done():
		}
	})

	count := strconv.Itoa(len(nodes))
	args := []string{
		"srun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--nodelist=" + strings.Join(nodes, ","),
		"--job-name=gompirun", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--input=all",
		"--kill-on-bad-exit=0", "--wait=0", "/bin/sh", "-c", bootScript,
	}
	environ := override(os.Environ(), agentVariable+"="+target.Encode(), bootstrap.SilenceVariable+"="+set.Silence.String())
	// A site's default may bind an agent to one core. Where nothing binds, srun says so.
	noise := []byte("srun: cluster configuration lacks support for cpu binding\n")
	k, err := s.startCarrier(child{path: path, args: args, environ: environ}, "srun", &stream{noise: noise})
	if err != nil {
		return err
	}
	go pour(io.Discard, k.stdout)
	go func() {
		// A host that used its own copy would hold up the input of the others.
		pour(k.stdin, io.MultiReader(strings.NewReader(self.header("")), self.body()))
		k.stdin.Close()
	}()
	for _, r := range remotes {
		r.connect = func(ctx context.Context) (io.ReadWriteCloser, error) {
			select {
			case conn := <-calls[r.Host]:
				return conn, nil
			case <-k.gone.Done():
				return nil, context.Cause(k.gone)
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
	return nil
}
