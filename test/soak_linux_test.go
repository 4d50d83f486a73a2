package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/test/soak"
)

// ambushRounds is how many rounds of the soak lie between joining and closing.
const ambushRounds = 4

// In ambush, one rank sends itself a signal, some microseconds after it has begun a
// step: joining, a round of the soak, or closing. Each rank that gets to the end says
// so, unless it has seen anything wrong other than the death of the victim.
var ambush = defineMain("ambush", func(args []string) {
	outlastSIGTERM()
	seed, victim, step, delay, signal := number(args[0]), number(args[1]), number(args[2]), number(args[3]), number(args[4])
	signalled := make(chan struct{})
	enter := func(entered int) {
		if ownRank() == victim && entered == step {
			time.AfterFunc(time.Duration(delay)*time.Microsecond, func() {
				fmt.Println("victim", os.Getpid())
				check(syscall.Kill(os.Getpid(), syscall.Signal(signal)))
				done.await()
				close(signalled)
			})
		}
	}
	awaitStart(victim)
	enter(0)
	env, err := mpi.Init()
	if err == nil {
		for round := 0; round < ambushRounds && err == nil; round++ {
			enter(1 + round)
			err = soak.Round(env.World(), uint64(seed*ambushRounds+round))
		}
		enter(1 + ambushRounds)
		if closing := env.Close(); err == nil {
			err = closing
		}
	}
	if err != nil {
		check(blames(err, mpi.ErrFailed, victim))
	} else if ownRank() == victim {
		<-signalled // Even if the job is over.
	}
	fmt.Println(survived, ownRank())
})

func TestSoakUnderKillsAndStops(t *testing.T) {
	needPrivateShm(t)
	for seed := range scale(9, 200) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			ranks, transport := 2+random.IntN(3), transports()[seed%2]
			victim, step, delay := random.IntN(ranks), random.IntN(ambushRounds+2), random.IntN(1<<(7+random.IntN(8)))
			// The victim is killed, or stopped and then killed, or stopped and then resumed.
			first := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGSTOP}[seed%3]
			second := []syscall.Signal{0, syscall.SIGKILL, syscall.SIGCONT}[seed%3]
			var args []string
			for _, n := range []int{seed, victim, step, delay, int(first)} {
				args = append(args, strconv.Itoa(n))
			}
			j := launch(t, ranks, transport, ambush, args...).withPrivateShm("watched-shm").start()
			if second != 0 {
				pid := number(j.awaitLines("victim ", 1)[0])
				awaitSuspension(pid)
				time.Sleep(time.Duration(random.IntN(1<<(8+random.IntN(10)))) * time.Microsecond)
				require.NoError(t, syscall.Kill(pid, second))
			}
			if second == syscall.SIGCONT {
				j.set(done)
				assert.Zero(t, j.wait())
				assert.Len(t, j.out.after(survived), ranks)
				return
			}
			assert.Equal(t, 137, j.wait())
			assert.Equal(t, []string{fmt.Sprintf("rank %d: killed by SIGKILL", victim)}, j.out.after("gompirun: "))
			assert.Len(t, j.out.after(survived), ranks-1, "the others end by themselves")
		})
	}
}
