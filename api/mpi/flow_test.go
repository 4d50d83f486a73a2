package mpi_test

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// completed counts the requests that have completed.
func completed(reqs []mpi.Request) (n int) {
	for _, r := range reqs {
		select {
		case <-r.Done():
			n++
		default:
		}
	}
	return n
}

func TestUnexpectedBudget(t *testing.T) {
	const budget, flood, later = 128 << 10, 150, 1000
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		comms := []*mpi.Comm{c, dup(t, c)} // On two devices, which share the budget.
		for range 2 {                      // The budget comes back.
			var sends []mpi.Request
			if c.Rank() == 0 {
				for i := range 2 * len(comms) {
					recv(t, comms[i%2], inline, 1+i/2, later)
					recv(t, comms[i%2], rendezvous, 1+i/2, later)
				}
			} else {
				for tag := range flood {
					sends = append(sends, isend(comms[tag%2], eager, 0, tag))
				}
				for _, comm := range comms {
					send(t, comm, inline, 0, later)
					send(t, comm, rendezvous, 0, later)
				}
			}
			buffered, err := mpi.AllreduceOne(c, completed(sends), mpi.Sum)
			require.NoError(t, err)
			require.LessOrEqual(t, buffered*eager, budget)
			require.Positive(t, buffered)

			if c.Rank() == 0 {
				for i := range 2 * flood {
					require.Equal(t, i/2, recv(t, comms[i/2%2], eager, 1+i%2, mpi.AnyTag).Tag)
				}
			}
			require.NoError(t, mpi.WaitAll(sends...))
			barrier(t, c)
		}
	}, mpi.WithUnexpectedBudget(budget), mpi.WithDevices(2))
}

func TestNoBudgetAtAll(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		r := isend(c, 0, c.Rank(), 1)
		requirePending(t, r)
		recv(t, c, 0, c.Rank(), 1)
		wait(t, r)
		checkOrder(t, c, 20)
		checkAllCollectives(t, c)
	}, mpi.WithUnexpectedBudget(0))
}

// Blocking sends are slowed to the pace of their receiver, and all arrive.
func TestFastSender(t *testing.T) {
	mpitest.Job{Ranks: 2, Slowness: scale(1, 4), Options: []mpi.Option{mpi.WithUnexpectedBudget(256 << 10)}}.Run(t,
		func(t *mpitest.T, c *mpi.Comm) {
			buf := make([]byte, 1024)
			for i := range scale(1500, 1_000_000) {
				if c.Rank() == 0 {
					require.NoError(t, mpi.Send(c, mpitest.Fill(buf, i), 1, 0))
					continue
				}
				require.NoError(t, errOf(mpi.Recv(c, buf, 0, 0)))
				mpitest.RequirePayload(t, buf, len(buf), i)
			}
		})
}

// floodPastIdleRank has rank 0 fill every queue towards rank 2, and then talk to
// rank 1. It calls release before it waits for the flood.
func floodPastIdleRank(t *mpitest.T, c *mpi.Comm, release func()) {
	const flood = 600
	size := func(tag int) int { return []int{16_000, eager, inline, 4000}[tag%4] }
	switch c.Rank() {
	case 0:
		sends := []mpi.Request{isend(c, rendezvous, 2, flood)}
		for tag := range flood {
			sends = append(sends, isend(c, size(tag), 2, tag))
		}
		talk(t, c, 1)
		release()
		require.NoError(t, mpi.WaitAll(sends...))
	case 1:
		talk(t, c, 0)
	case 2:
		t.Await("released")
		recv(t, c, rendezvous, 0, flood)
		for tag := range flood {
			require.Equal(t, tag, recv(t, c, size(tag), 0, mpi.AnyTag).Tag)
		}
	}
}

// talk exchanges a message of each protocol with peer.
func talk(t *mpitest.T, c *mpi.Comm, peer int) {
	for tag, n := range protocols {
		r := isend(c, n, peer, tag)
		recv(t, c, n, peer, tag)
		wait(t, r)
	}
}

func TestSixteenPackets(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		floodPastIdleRank(t, c, func() { t.Announce("released") })
		barrier(t, c)
		checkOrder(t, c, 30)
		checkAllCollectives(t, dup(t, c))
	}, mpi.WithPackets(16), mpi.WithDevices(2))
}

// A stopped process does not even poll in the background.
func TestStoppedPeerBlocksNoOther(t *testing.T) {
	for name, packets := range map[string]int{"few packets": 16, "many packets": 4096} {
		t.Run(name, func(t *testing.T) {
			job := mpitest.Job{Ranks: 3, Only: mpitest.Processes, Options: []mpi.Option{mpi.WithPackets(packets)}}
			job.Run(t, func(t *mpitest.T, c *mpi.Comm) {
				pid := os.Getpid()
				require.NoError(t, mpi.Bcast(c, mpi.One(&pid), 2))
				if c.Rank() == 2 {
					t.Announce("idle")
				}
				if c.Rank() == 0 {
					t.Await("idle")
					require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
				}
				floodPastIdleRank(t, c, func() {
					require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
					t.Announce("released")
				})
			})
		})
	}
}

func TestProgressWithoutCalls(t *testing.T) {
	sizes := []int{scale(4<<20, 64<<20), rendezvous, eager}
	for range 64 { // A burst, which a back end may hold back.
		sizes = append(sizes, inline)
	}
	// post starts all sends on rank 0, and all receives on rank 1.
	post := func(c *mpi.Comm) (bufs [][]byte, reqs []mpi.Request) {
		for tag, n := range sizes {
			if bufs = append(bufs, make([]byte, n)); c.Rank() == 0 {
				reqs = append(reqs, mpi.Isend(c, mpitest.Fill(bufs[tag], tag), 1, tag))
			} else {
				reqs = append(reqs, mpi.Irecv(c, bufs[tag], 0, tag))
			}
		}
		return bufs, reqs
	}
	for absent, name := range []string{"sender away", "receiver away", "both away"} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
				if absent != 0 { // The first also has to connect in the background.
					for range 50 { // Busy callers put the background to rest.
						barrier(t, c)
					}
				}
				bufs, reqs := post(c)
				switch absent {
				case c.Rank():
					t.Await("done")
				case 2:
					for _, r := range reqs {
						<-r.Done()
					}
				}
				require.NoError(t, mpi.WaitAll(reqs...))
				t.Announce("done")
				for tag, n := range sizes {
					mpitest.RequirePayload(t, bufs[tag], n, tag)
				}
			})
		})
	}
}

func TestBlockedCallsCostNoThreads(t *testing.T) {
	const waiters = 1000
	threads := func() int {
		n, _ := runtime.ThreadCreateProfile(nil)
		return n
	}
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			for range waiters {
				recv(t, c, 0, 1, mpi.AnyTag)
			}
			for tag := range waiters {
				send(t, c, inline, 1, tag)
			}
			return
		}
		before := threads()
		t.Parallel(waiters, func(tag int) {
			require.NoError(t, errOf(mpi.Sendrecv(c, make([]byte, inline), 0, tag, nil, 0, tag)))
		})
		require.Less(t, threads()-before, waiters/10+runtime.GOMAXPROCS(0))
	})
}

// With no spinning, every wait sleeps, so a lost wake-up is a hang.
func TestSleepersAreWoken(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		comms := []*mpi.Comm{c, dup(t, c)}
		t.Parallel(4, func(tag int) {
			for i := range scale(60, 5000) {
				if i%2 == c.Rank() {
					send(t, comms[tag%2], mixedSize(i), 1-c.Rank(), tag)
				} else {
					recv(t, comms[tag%2], mixedSize(i), 1-c.Rank(), tag)
				}
			}
		})
	}, mpi.WithSpin(0), mpi.WithDevices(2))
}
