package test

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/racesync"
)

var barriers = define("barriers", func(world *mpi.Comm, _ []string) error {
	for range 1000 {
		check(world.Barrier())
	}
	// A waiter that spins until the kernel preempts it burns several
	// milliseconds per barrier, and a good one a fiftieth of that.
	if used := cpuTime(); used > 2*time.Second && !racesync.Enabled {
		return fmt.Errorf("the barriers took %v of CPU time", used)
	}
	return nil
})

func TestMoreRanksThanCPUs(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Empty(t, launch(t, 16, transport, barriers).confined("two-cpus").succeed())
	})
}

// In manyWaiters, each rank has 1,000 goroutines blocked in Recv, on two
// communicators, a tenth of them with AnySource.
var manyWaiters = define("many-waiters", func(world *mpi.Comm, _ []string) error {
	const waiters, fewThreads = 1000, 32
	peer, comms := 1-world.Rank(), []*mpi.Comm{world, must(world.Dup())}
	for range 1000 { // Leaves the devices in their busiest state.
		check(world.Barrier())
	}
	var started, finished sync.WaitGroup
	started.Add(waiters)
	for tag := range waiters {
		finished.Go(func() {
			got, source := -1, peer
			if tag%10 == 0 {
				source = mpi.AnySource
			}
			started.Done()
			if must(mpi.Recv(comms[tag%2], mpi.One(&got), source, tag)); got != tag {
				panic(fmt.Sprintf("tag %d brought %d", tag, got))
			}
		})
	}
	started.Wait()
	check(awaitIdle())
	if n := threads(); n > fewThreads {
		return fmt.Errorf("%d waiters take %d threads", waiters, n)
	}
	check(world.Barrier())
	for tag := range waiters {
		check(mpi.Send(comms[tag%2], []int{tag}, peer, tag))
	}
	finished.Wait()
	return nil
})

func TestWaitingIsFree(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport string) {
		t.Parallel()
		assert.Empty(t, launch(t, 2, transport, manyWaiters).with("GOMAXPROCS=2", "GOMPI_DEVICES=2").succeed())
	})
}

// In overlap, one side posts its messages and then only computes, until the other
// side signals that all have passed. Without background progress it hangs.
var overlap = define("overlap", func(world *mpi.Comm, args []string) error {
	busy, count, size := number(args[0]), number(args[2]), number(args[3])
	p, buf := newPattern(0), make([]byte, count*size)
	if world.Rank() == 0 {
		p.fill(buf)
	}
	finished := make(chan os.Signal, 1)
	signal.Notify(finished, syscall.SIGUSR1)
	pid := pidOf(world, busy)
	if args[1] == "connected" {
		for range 1000 { // Tells the background goroutine that callers are polling.
			check(world.Barrier())
		}
	}

	if world.Rank() != busy {
		ready.await()
	}
	var pending []mpi.Request
	for message := range slices.Chunk(buf, size) {
		if world.Rank() == 0 {
			pending = append(pending, mpi.Isend(world, message, 1, 0))
		} else {
			pending = append(pending, mpi.Irecv(world, message, 0, 0))
		}
	}
	if world.Rank() == busy {
		var stop atomic.Bool
		go func() { <-finished; stop.Store(true) }()
		ready.set()
		for x := uint64(1); !stop.Load() && x != 0; {
			x = x*6364136223846793005 | 1
		}
	}
	check(mpi.WaitAll(pending...))
	if world.Rank() != busy {
		check(syscall.Kill(pid, syscall.SIGUSR1))
	}
	return p.verify(buf)
})

func TestProgressWhileComputing(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, c := range []struct {
			name              string
			busy, count, size int
		}{
			{"sender of 64 MiB", 0, 1, 64 * mib},
			{"receiver of 64 MiB", 1, 1, 64 * mib},
			{"sender of a burst", 0, 64, 8},
			{"sender with a backlog", 0, 20_000, 200},
		} {
			for _, state := range []string{"unconnected", "connected"} {
				t.Run(c.name+"/"+state, func(t *testing.T) {
					args := []string{strconv.Itoa(c.busy), state, strconv.Itoa(c.count), strconv.Itoa(c.size)}
					assert.Empty(t, launch(t, 2, transport, overlap, args...).succeed())
					if long {
						j := launch(t, 2, transport, overlap, args...).with("GOMAXPROCS=1", "GOMPI_SHM_SINGLE_COPY=0")
						assert.Empty(t, j.succeed())
					}
				})
			}
		}
	})
}

// arrived counts the MiBs of a receive buffer whose first byte is in. It looks at
// the buffer during the transfer, which a real program must not.
//
//go:norace
func arrived(buf []byte) (n int) {
	for at := 0; at < len(buf); at += mib {
		n += int(buf[at])
	}
	return n
}

// In collectAmid, the last rank looks for a garbage collection that begins after
// a transfer's first bytes, and ends before its last. One uninterruptible copy
// would rule that out; bad luck with the scheduler only calls for another try.
var collectAmid = define("collect-amid", func(world *mpi.Comm, args []string) error {
	size, receiver := scale(256, 2048)*mib, world.Size()-1
	var in, out []byte
	if world.Rank() == 0 {
		out = buffer(world, args[0], size)
		for at := 0; at < size; at += mib {
			out[at] = 1
		}
	}
	if world.Rank() == receiver {
		in = buffer(world, args[0], size)
	}
	for range 50 {
		var transfer sync.WaitGroup
		if world.Rank() == 0 {
			transfer.Go(func() { check(mpi.Send(world, out, receiver, 0)) })
		}
		found := false
		if world.Rank() == receiver {
			clear(in)
			transfer.Go(func() { check(recv(world, in, 0, 0)) })
			for all := size / mib; arrived(in) < all; {
				before := arrived(in)
				runtime.GC()
				found = found || before > 0 && arrived(in) < all
			}
		}
		transfer.Wait()
		if must(mpi.AllreduceOne(world, found, mpi.Or)) {
			return nil
		}
	}
	return fmt.Errorf("no collection completed during a transfer of %d bytes", size)
})

func TestCollectionsDuringATransfer(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Empty(t, launch(t, 2, transport, collectAmid, "heap").succeed())
	})
	t.Run("shared buffers", func(t *testing.T) {
		assert.Empty(t, launch(t, 2, "shm", collectAmid, "shared").succeed())
	})
	t.Run("to itself", func(t *testing.T) {
		assert.Empty(t, launch(t, 1, "shm", collectAmid, "heap").succeed())
	})
}
