package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
)

var phases = []string{"join", "connect", "transfer", "split", "close"}

// In timeBomb, one rank kills itself or the launcher, some microseconds after it
// has entered a phase.
var timeBomb = defineMain("time-bomb", func(args []string) {
	outlastSIGTERM()
	bomber, target, phase, delay := number(args[0]), args[1], args[2], number(args[3])
	enter := func(entered string) {
		if ownRank() != bomber || entered != phase {
			return
		}
		pid := os.Getpid()
		if target != "rank" {
			pid = os.Getppid()
		}
		if target == "front" {
			pid = number(statusField(fmt.Sprintf("/proc/%d/status", pid), "PPid"))
		}
		victim := must(os.FindProcess(pid))
		if target != "rank" && filepath.Base(must(os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)))) != "gompirun" {
			panic("the launcher is gone already")
		}
		time.AfterFunc(time.Duration(delay)*time.Microsecond, func() { check(victim.Kill()) })
	}
	awaitStart(bomber)
	enter("join")
	env, err := mpi.Init()
	if err == nil {
		err = tour(env.World(), enter)
		enter("close")
		err = errors.Join(err, env.Close())
	}
	if err != nil && target == "rank" {
		check(blames(err, mpi.ErrFailed, bomber))
	}
	if ownRank() == bomber {
		time.Sleep(watchdog) // The bomb goes off even if the job is over.
	}
	fmt.Println(survived, ownRank())
})

// awaitStart holds one rank until all have started. Those that gompirun never starts
// could not report.
func awaitStart(held int) {
	ready.of(ownRank()).set()
	for rank := 0; ownRank() == held && rank < number(os.Getenv("GOMPI_SIZE")); rank++ {
		ready.of(rank).await()
	}
}

func tour(world *mpi.Comm, enter func(phase string)) error {
	enter("connect")
	if err := allPairs(world, 8); err != nil {
		return err
	}
	enter("transfer")
	if err := circulate(world, everyProtocol...); err != nil {
		return err
	}
	enter("split")
	half, err := world.Split(world.Rank()%2, 0)
	if err != nil {
		return err
	}
	return circulate(half, everyProtocol...)
}

func TestKillsAtRandomMoments(t *testing.T) {
	needPrivateShm(t)
	const ranks = 4
	eachTransport(t, func(t *testing.T, transport string) {
		for seed := range scale(30, 300) {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				bomber, delay := random.IntN(ranks), random.IntN(1<<(6+random.IntN(8)))
				target := []string{"rank", "rank", "rank", "rank", "front", "supervisor"}[seed/len(phases)%6]
				j := launch(t, ranks, transport, timeBomb, strconv.Itoa(bomber), target, phases[seed%len(phases)], strconv.Itoa(delay))
				status := j.withPrivateShm("watched-shm").run()
				switch target {
				case "front":
					assert.Equal(t, -1, status)
				case "supervisor":
					assert.Equal(t, 137, status)
				default:
					assert.Equal(t, 137, status)
					assert.Equal(t, []string{fmt.Sprintf("rank %d: killed by SIGKILL", bomber)}, j.out.after("gompirun: "))
					assert.Len(t, j.out.after(survived), ranks-1, "the others end by themselves")
				}
			})
		}
	})
}

// In stuck, ranks 0 and 1 stream to each other, and the rest wait in a barrier.
var stuck = define("stuck", func(world *mpi.Comm, _ []string) error {
	check(allPairs(world, 8))
	fmt.Println("in a call")
	if world.Rank() < 2 {
		calls := streams(world, 1-world.Rank())
		go func() { _ = calls["sending"]() }()
		return calls["receiving"]()
	}
	return world.Barrier()
})

func TestNoOrphansInCalls(t *testing.T) {
	const ranks = 4
	// Odd ranks run under a shell, out of reach of the kernel's parent-death signal.
	const script = `echo supervisor $PPID; [ $((GOMPI_RANK % 2)) = 0 ] && exec "$@"; "$@"; exit`
	start := func(t *testing.T, transport string) (j *job, supervisor int) {
		j = gompirun(t, ranks, transport, "sh", "-c", script, "sh", self, stuck).start()
		j.awaitLines("in a call", ranks)
		return j, number(j.awaitLines("supervisor ", ranks)[0])
	}
	eachTransport(t, func(t *testing.T, transport string) {
		for sig, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
			t.Run(sig.String(), func(t *testing.T) {
				j, _ := start(t, transport)
				require.NoError(t, j.Process.Signal(sig))
				assert.Equal(t, status, j.wait())
				if sig != syscall.SIGKILL {
					assert.Equal(t, []string{"received " + unix.SignalName(sig)}, j.out.after("gompirun: "))
				}
			})
		}
		// Nobody is left to end the wrapped ranks: their calls must fail.
		t.Run("both halves killed", func(t *testing.T) {
			j, supervisor := start(t, transport)
			suspend(j.Process.Pid)
			require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
			require.NoError(t, j.Process.Kill())
			assert.Equal(t, -1, j.wait())
		})
	})
}
