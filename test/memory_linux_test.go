package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/internal/systest"
)

// requireAtMost checks the figures that a job printed behind a prefix. Memory
// means nothing under the race detector, which multiplies it.
func (j *job) requireAtMost(prefix string, count, limit int) {
	j.t.Helper()
	var figures []int
	for _, text := range j.awaitLines(prefix, count) {
		figures = append(figures, number(text))
	}
	j.t.Logf("%sat most %d KiB, of %d allowed", prefix, slices.Max(figures)/kib, limit/kib)
	if !racesync.Enabled {
		require.LessOrEqual(j.t, slices.Max(figures), limit)
	}
}

// An idle rank may cost 16 MiB. These limits leave the rest for the program's code.
const freshLimit, idleLimit = 4 * mib, 8 * mib

// In idle, ranks rest after some rounds of messages between all pairs.
var idle = define("idle", func(world *mpi.Comm, args []string) error {
	rounds, block := number(args[0]), number(args[1])
	for range rounds {
		check(allPairs(world, block))
	}
	check(world.Barrier())
	// Rings give their memory back after a rest. The program's own garbage does
	// not count.
	own := ownBytes()
	for tries := 0; rounds > 1 && !racesync.Enabled && own > idleLimit && tries < 30; tries++ {
		debug.FreeOSMemory()
		time.Sleep(time.Second)
		own = ownBytes()
	}
	fmt.Println("own", own)
	return world.Barrier()
})

func TestIdleRankIsSmall(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, ranks := range []int{2, 64} {
			t.Run(strconv.Itoa(ranks), func(t *testing.T) {
				run := func(t *testing.T, rounds, block, limit int) {
					j := launch(t, ranks, transport, idle, strconv.Itoa(rounds), strconv.Itoa(block))
					j.succeed()
					j.requireAtMost("own ", ranks, limit)
				}
				run(t, 1, 8, freshLimit)
				if long {
					t.Run("after traffic", func(t *testing.T) { run(t, 40, 8*kib, idleLimit) })
				}
			})
		}
	})
}

// In flood, the other ranks each send a number of 1 KiB messages to rank 0, which
// takes none until they can do no more. Blocking senders get stuck; the others
// post all, so that the receive of a later message has to pass them.
var flood = define("flood", func(world *mpi.Comm, args []string) error {
	const tagFlood, tagLater = 1, 2
	count, blocking, p := number(args[0]), args[1] == "blocking", newPattern(0)
	message := func(i int) []byte { return p[i%(len(p)-kib):][:kib] }
	before := residentBytes()
	check(world.Barrier())

	if world.Rank() > 0 {
		var (
			sent    atomic.Int64
			pending []mpi.Request
		)
		later := func() { check(mpi.Send(world, []int64{sent.Load()}, 0, tagLater)) }
		if blocking {
			go func() {
				for last := int64(0); last == 0 || last != sent.Load(); time.Sleep(200 * time.Millisecond) {
					last = sent.Load()
				}
				later()
			}()
		}
		for i := range count {
			if blocking {
				check(mpi.Send(world, message(i), 0, tagFlood))
				sent.Add(1)
			} else {
				pending = append(pending, mpi.Isend(world, message(i), 0, tagFlood))
			}
		}
		if !blocking {
			later()
		}
		check(mpi.WaitAll(pending...))
		return world.Barrier()
	}

	var sent, total int64
	for source := 1; source < world.Size(); source++ {
		must(mpi.Recv(world, mpi.One(&sent), source, tagLater))
		total += sent
	}
	fmt.Println("buffered", total*kib)
	fmt.Println("growth", residentBytes()-before)
	next, buf := make([]int, world.Size()), make([]byte, kib)
	for range count * (world.Size() - 1) {
		source := must(mpi.Recv(world, buf, mpi.AnySource, tagFlood)).Source
		if !bytes.Equal(buf, message(next[source])) {
			return fmt.Errorf("message %d of rank %d is wrong or out of order", next[source], source)
		}
		next[source]++
	}
	return world.Barrier()
})

func TestFloodStaysWithinBudget(t *testing.T) {
	// slack covers rings, packets and the collector's own memory.
	const envelope, slack = 330, 6 * mib
	budget, messages := scale(8, 64)*mib, scale(48_000, 1_000_000)
	eachTransport(t, func(t *testing.T, transport string) {
		run := func(t *testing.T, senders int, mode string) *job {
			j := launch(t, 1+senders, transport, flood, strconv.Itoa(messages/senders), mode)
			j.with("GOMPI_UNEXPECTED_BUDGET=" + strconv.Itoa(budget)).succeed()
			return j
		}
		for _, senders := range []int{1, 4} {
			t.Run(fmt.Sprintf("Send from %d", senders), func(t *testing.T) {
				j := run(t, senders, "blocking")
				j.requireAtMost("buffered ", 1, budget)
				j.requireAtMost("growth ", 1, budget+slack)
			})
		}
		t.Run("Isend", func(t *testing.T) {
			run(t, 1, "posted").requireAtMost("growth ", 1, budget+messages*envelope+slack)
		})
	})
}

// In churn, ranks make and drop all that could leak, and say how much they grew
// after the first of many equal rounds.
var churn = define("churn", func(world *mpi.Comm, _ []string) error {
	peer, in, out := 1-world.Rank(), make([]byte, 128*kib), make([]byte, 128*kib)
	var before int
	for round := range scale(10, 200) {
		for range 200 {
			c := must(world.Dup())
			for _, n := range []int{8, 2 * kib, len(out)} {
				must(mpi.Sendrecv(c, in[:n], peer, 0, out[:n], peer, 0))
			}
			r := mpi.Irecv(c, in, mpi.AnySource, 1)
			r.Cancel()
			if _, err := r.Wait(); err == nil {
				return fmt.Errorf("a cancelled receive succeeded in round %d", round)
			}
			check(c.Free())
		}
		if round == 0 {
			before = residentBytes()
		}
	}
	fmt.Println("growth", residentBytes()-before)
	return nil
})

func TestSteadyJobDoesNotGrow(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		j := launch(t, 2, transport, churn).with("GOMPI_DEVICES=2")
		assert.Len(t, j.succeed(), 2)
		j.requireAtMost("growth ", 2, 8*mib)
	})
}

// descriptors maps this process's to what they stand for.
func descriptors() map[int]string {
	open := map[int]string{}
	for _, path := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, err := os.Readlink(path); err == nil {
			open[number(filepath.Base(path))] = target
		}
	}
	return open
}

// tidy prints the descriptors that a child would inherit from gompi, and what
// gompi still holds after closing.
var tidy = defineMain("tidy", func([]string) {
	check(systest.StartRuntime())
	before, goroutines := descriptors(), runtime.NumGoroutine()
	env := must(mpi.Init())
	check(allPairs(env.World(), 100*kib))
	for fd, target := range descriptors() {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && before[fd] == "" && flags == 0 {
			fmt.Println("inheritable:", target)
		}
	}
	check(env.Close())
	for fd, target := range descriptors() {
		if before[fd] == "" {
			fmt.Println("still open:", target)
		}
	}
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		if strings.Contains(line, "memfd:") {
			fmt.Print("still mapped: ", line)
		}
	}
	until(func() bool { return runtime.NumGoroutine() == goroutines })
})

func TestClosedRankHoldsNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Empty(t, launch(t, 3, transport, tidy).with("GOMPI_DEVICES=2").succeed())
	})
}
