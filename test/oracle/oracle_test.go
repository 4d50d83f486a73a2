package oracle

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/internal/systest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func TestAgainstMPICH(t *testing.T) {
	oracle := buildOracle(t)
	for ranks := 1; ranks <= 8; ranks++ {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			program := generate(mpitest.Seed(), ranks, steps)
			want := oracle.run(t, program)
			mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
				got := make([][]string, ranks)
				require.NoError(t, mpi.Run(ranks, func(world *mpi.Comm) (err error) {
					got[world.Rank()], err = interpret(world, program[world.Rank()])
					return err
				}, options()...))
				for rank := range got {
					requireSame(t, program[rank], want[rank], got[rank], rank)
				}
			})
		})
	}
}

// requireSame reports the first record that differs, with its step's instructions.
func requireSame(t *testing.T, program []instruction, want, got []string, rank int) {
	require.Len(t, got, len(want), "rank %d", rank)
	for i := range want {
		var step []instruction
		for _, in := range program {
			if step = append(step, in); in.name == "check" {
				break
			}
		}
		require.Equal(t, want[i], got[i], "rank %d, in %v", rank, step)
		if strings.HasPrefix(want[i], "step") {
			program = program[len(step):]
		}
	}
}

// An oracle is the interpreter in C, and the MPICH that it was built for.
type oracle struct{ prefix, executable string }

// isolated runs a command in a network namespace of its own, because MPICH's
// launcher listens on every address.
func isolated(ctx context.Context, command ...string) *exec.Cmd {
	args := []string{"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	return exec.CommandContext(ctx, "unshare", append(args, command...)...)
}

func buildOracle(t *testing.T) oracle {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	o := oracle{filepath.Join(cache, "gompi-peers", "mpich5"), filepath.Join(t.TempDir(), "interpreter")}
	if out, err := isolated(t.Context(), "test", "-x", o.prefix+"/bin/mpiexec").CombinedOutput(); err != nil {
		systest.Need(t, fmt.Errorf("this needs network namespaces, and the MPICH that .ci/run installs in %s: %w %s", o.prefix, err, out))
	}
	out, err := exec.CommandContext(t.Context(), "cc", "-std=c11", "-O1", "-Wall", "-I"+o.prefix+"/include",
		"testdata/interpreter.c", "-o", o.executable,
		"-L"+o.prefix+"/lib", "-Wl,-rpath,"+o.prefix+"/lib,--allow-shlib-undefined", "-lmpi").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return o
}

// run returns each rank's record.
func (o oracle) run(t *testing.T, program [][]instruction) (records [][]string) {
	dir := t.TempDir()
	for rank, instructions := range program {
		var text []byte
		for _, in := range instructions {
			text = fmt.Appendln(text, in)
		}
		require.NoError(t, os.WriteFile(fmt.Sprint(dir, "/program.", rank), text, 0o600))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := isolated(ctx, o.prefix+"/bin/mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo",
		"-localhost", "127.0.0.1", "-n", strconv.Itoa(len(program)), o.executable, dir)
	// MPICH's shared-memory collectives never yield, and ranks may outnumber cores.
	cmd.Env = append(os.Environ(), "MPIR_CVAR_DEVICE_COLLECTIVES=none", "UCX_TLS=self,sm", "UCX_MEM_EVENTS=no", "FI_PROVIDER=shm")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for rank := range program {
		text, err := os.ReadFile(fmt.Sprint(dir, "/record.", rank))
		require.NoError(t, err)
		records = append(records, strings.Split(strings.TrimSpace(string(text)), "\n"))
	}
	return records
}
