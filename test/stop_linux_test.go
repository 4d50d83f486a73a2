package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
)

// suspend returns once every thread of one of the job's processes has stopped.
func suspend(pid int) {
	check(syscall.Kill(pid, syscall.SIGSTOP))
	awaitSuspension(pid)
}

func awaitSuspension(pid int) {
	until(func() bool {
		tasks := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)))
		return !slices.ContainsFunc(tasks, func(path string) bool { return statusField(path, "State") != "T" })
	})
}

func resume(pid int) { check(syscall.Kill(pid, syscall.SIGCONT)) }

// pidOf shares a rank's process id without connecting any ranks.
func pidOf(world *mpi.Comm, rank int) int {
	const pid mark = "pid"
	if world.Rank() == rank {
		check(os.WriteFile(pid.path(), fmt.Append(nil, os.Getpid()), 0o600))
		pid.of(rank).set()
	}
	pid.of(rank).await()
	return number(string(must(os.ReadFile(pid.path()))))
}

// In oneStops, ranks 0 and 1 stop rank 2, bury it in messages, and carry on
// between themselves on the same communicator. If it is connected, rank 2 is
// stopped amid transfers in both directions.
var oneStops = define("one-stops", func(world *mpi.Comm, args []string) error {
	const sleeper, count, transfers, size = 2, 1000, 8, 2 * mib
	const tagSmall, tagLarge = 1, 2
	const stopped mark = "stopped"
	connected, p := args[0] == "true", newPattern(0)
	pid, out := pidOf(world, sleeper), p.bytes(size)
	var (
		pending []mpi.Request
		inbox   [][]byte
	)
	expect := func(size, source, tag int) {
		inbox = append(inbox, make([]byte, size))
		pending = append(pending, mpi.Irecv(world, inbox[len(inbox)-1], source, tag))
	}
	swap := func(peer int) {
		for range transfers {
			expect(size, peer, tagLarge)
			pending = append(pending, mpi.Isend(world, out, peer, tagLarge))
		}
	}

	if world.Rank() == sleeper {
		if !connected {
			stopped.await()
		}
		for peer := range sleeper {
			swap(peer)
			for range count {
				expect(8*kib, peer, tagSmall)
			}
		}
	} else {
		if connected {
			swap(sleeper)
		}
		if world.Rank() == 0 {
			if connected {
				<-pending[0].Done()
			}
			suspend(pid)
			stopped.set()
		}
		stopped.await()
		if !connected {
			swap(sleeper)
		}
		for range count {
			pending = append(pending, mpi.Isend(world, out[:8*kib], sleeper, tagSmall))
		}
		other, in := 1-world.Rank(), make([]byte, size)
		for _, n := range slices.Repeat(everyProtocol, 20) {
			must(mpi.Sendrecv(world, in[:n], other, 0, out[:n], other, 0))
			check(p.verify(in[:n]))
		}
		check(awaitIdle()) // A backlog that cannot move costs nothing.
		must(mpi.Sendrecv[byte](world, nil, other, 0, nil, other, 0))
		if world.Rank() == 0 {
			time.Sleep(time.Duration(scale(0, 12)) * time.Second) // Longer than any handshake waits.
			resume(pid)
		}
	}
	check(mpi.WaitAll(pending...))
	for _, buf := range inbox {
		check(p.verify(buf))
	}
	return world.Barrier()
})

func TestStoppedRankHoldsUpNobody(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport string) {
		t.Parallel()
		for _, connected := range []string{"false", "true"} {
			assert.Empty(t, launch(t, 3, transport, oneStops, connected).succeed())
		}
	})
}

// In lateWriter, rank 1 is stopped while rank 0 accepts its message and then
// fails. It wakes to an invitation to write into a buffer that is no longer open.
var lateWriter = define("late-writer", func(world *mpi.Comm, args []string) error {
	outlastSIGTERM()
	pid, buf := pidOf(world, 1), newPattern(world.Rank()).fill(buffer(world, args[0], 4*mib))
	if world.Rank() == 1 {
		defer done.set()
		return mpi.Send(world, buf, 0, 0)
	}
	message, _, err := mpi.Mprobe[byte](world, 1, 0)
	check(err)
	suspend(pid)
	time.AfterFunc(20*time.Millisecond, func() { _ = world.Abort(3) })
	if _, err = message.Recv(buf); err != nil && !errors.Is(err, mpi.ErrFailed) {
		return err // A receiver that reads it all by itself may succeed.
	}
	<-world.Context().Done()
	reused := newPattern(2)
	reused.fill(buf)
	resume(pid)
	done.await()
	check(reused.verify(buf))
	fmt.Println(survived, world.Rank())
	return nil
})

func TestLateWriterFindsBufferClosed(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, kind := range memoryKinds {
			j := launch(t, 2, transport, lateWriter, kind)
			assert.Equal(t, 3, j.run())
			assert.Len(t, j.out.after(survived), 1)
		}
	})
}
