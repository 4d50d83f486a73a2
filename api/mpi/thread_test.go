package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/internal/racesync"
)

// onThreads runs f on n goroutine ranks of the caller.
func onThreads(t *mpitest.T, c *mpi.Comm, n int, f func(*mpi.Comm)) {
	require.NoError(t, c.RunThreads(n, func(thread *mpi.Comm) error {
		f(thread)
		return nil
	}))
}

// requireAllPairsWork has each rank send to each, in every protocol, and receive
// from any.
func requireAllPairsWork(t *mpitest.T, c *mpi.Comm) {
	for _, n := range protocols {
		var sends []mpi.Request
		var everybody, sources []int
		for dest := range c.Size() {
			sends, everybody = append(sends, isend(c, n, dest, dest)), append(everybody, dest)
		}
		for range c.Size() {
			s := recv(t, c, n, mpi.AnySource, mpi.AnyTag)
			require.Equal(t, c.Rank(), s.Tag, "whom the message was for")
			sources = append(sources, s.Source)
		}
		require.ElementsMatch(t, everybody, sources)
		require.NoError(t, mpi.WaitAll(sends...))
		barrier(t, c)
	}
	requireNoMessage(t, c)
}

func TestThreadsHaveAFixedOrder(t *testing.T) {
	counts, firsts := []int{3, 0, 2}, []int{0, 3, 3}
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		threads, err := world.Threads(counts[world.Rank()])
		require.NoError(t, err)
		require.Len(t, threads, counts[world.Rank()])
		t.Parallel(len(threads), func(i int) {
			c := threads[i]
			require.Equal(t, []int{firsts[world.Rank()] + i, 5}, []int{c.Rank(), c.Size()})
			last, err := c.RankOf(2, 1)
			require.NoError(t, err)
			require.Equal(t, 4, last)
			for _, absent := range [][2]int{{1, 0}, {0, 3}, {0, -1}, {3, 0}, {-1, 0}} {
				require.ErrorIs(t, errOf(c.RankOf(absent[0], absent[1])), mpi.ErrArgument)
			}
			requireAllPairsWork(t, c)
		})
		require.ErrorIs(t, errOf(world.RankOf(0, 0)), mpi.ErrArgument)
	}, mpi.WithDevices(2))
}

func TestThreadsMakeCommunicators(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		onThreads(t, world, 3-world.Rank(), func(c *mpi.Comm) {
			odd, err := c.Split(c.Rank()%2, -c.Rank())
			require.NoError(t, err)
			require.Equal(t, c.Rank(), odd.Translate(c)[odd.Rank()])
			require.Equal(t, []int{c.Rank()}, odd.Self().Translate(c))
			require.ErrorIs(t, c.Self().Free(), mpi.ErrArgument)

			// Traffic that waits on one must not show on another.
			family := []*mpi.Comm{c, odd, dup(t, c), dup(t, c), dup(t, odd), c.Self(), dup(t, c.Self())}
			for tag, member := range family {
				_, right := ring(member)
				send(t, member, inline, right, tag)
			}
			for tag, member := range slices.Backward(family) {
				require.Equal(t, tag, recv(t, member, inline, mpi.AnySource, mpi.AnyTag).Tag)
				barrier(t, member)
			}
			onThreads(t, odd, 2, func(nested *mpi.Comm) {
				require.Equal(t, 2*odd.Size(), nested.Size())
				requireWorks(t, nested)
			})
		})
	})
}

// pingPong is long and quick enough for the waiters to change their ways.
func pingPong(t *mpitest.T, c *mpi.Comm, rounds int) {
	word, other := []int{0}, c.Rank()^1
	for turn := range 2 * rounds {
		var err error
		switch {
		case turn%2 == c.Rank()%2:
			word[0] = turn
			err = mpi.Send(c, word, other, 0)
		case turn%7 == 0:
			_, err = mpi.Irecv(c, word, other, mpi.AnyTag).Wait()
		default:
			_, err = mpi.Recv(c, word, other, 0)
		}
		if err != nil || word[0] != turn {
			require.Fail(t, "ping-pong", "turn %d: %d, %v", turn, word[0], err)
		}
	}
}

// eachProcessorCount runs body on one rank, with waiters that must park and that may spin.
func eachProcessorCount(t *testing.T, body mpitest.Body) {
	for _, processors := range []int{1, 2, 8} {
		t.Run(fmt.Sprint(processors), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
			mpitest.Job{Ranks: 1, Only: func(b mpitest.Backend) bool { return b.Name == "inproc" }}.Run(t, body)
		})
	}
}

func TestLocalHandOff(t *testing.T) {
	eachProcessorCount(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, n := range []int{2, 200} {
			onThreads(t, world, n, func(c *mpi.Comm) { pingPong(t, c, scale(10_000, 1_000_000)/n) })
		}
	})
}

// Each event meets a receiver that has just been playing ping-pong.
func TestLocalWaitersHearOfEverything(t *testing.T) {
	events := map[string]func(t *mpitest.T, c *mpi.Comm){
		"a large message": func(t *mpitest.T, c *mpi.Comm) {
			if c.Rank() == 0 {
				send(t, c, 3<<20, 1, 1)
			} else {
				recv(t, c, 3<<20, 0, 1)
			}
		},
		"a synchronous message": func(t *mpitest.T, c *mpi.Comm) {
			if c.Rank() == 0 {
				require.NoError(t, mpi.Ssend(c, mpitest.Payload(inline, 1), 1, 1))
			} else {
				recv(t, c, inline, 0, 1)
			}
		},
		"a long and a mistyped message": func(t *mpitest.T, c *mpi.Comm) {
			if buf := make([]int32, 2); c.Rank() == 0 {
				require.NoError(t, mpi.Send(c, []int32{1, 2, 3}, 1, 1))
				require.NoError(t, mpi.Send(c, []float32{1}, 1, 1))
			} else {
				require.ErrorAs(t, errOf(mpi.Recv(c, buf, 0, 1)), new(*mpi.TruncateError))
				require.ErrorIs(t, errOf(mpi.Recv(c, buf, 0, 1)), mpi.ErrType)
				require.Equal(t, []int32{0, 0}, buf)
			}
		},
		"an earlier receive": func(t *mpitest.T, c *mpi.Comm) {
			first, second := make([]int, 1), make([]int, 1)
			if c.Rank() == 0 {
				recv(t, c, 0, 1, 2)
				require.NoError(t, errors.Join(mpi.Send(c, []int{1}, 1, 1), mpi.Send(c, []int{2}, 1, 1)))
				return
			}
			r := mpi.Irecv(c, first, 0, 1)
			send(t, c, 0, 0, 2)
			require.NoError(t, errOf(mpi.Recv(c, second, 0, 1)))
			wait(t, r)
			require.Equal(t, []int{1, 2}, append(first, second...))
		},
		"revocation": func(t *mpitest.T, c *mpi.Comm) {
			if c.Rank() == 0 {
				recv(t, c, 0, 1, 2)
				ended, cancel := context.WithCancel(context.Background())
				cancel()
				require.ErrorIs(t, c.WithContext(ended).Barrier(), context.Canceled)
			} else {
				send(t, c, 0, 0, 2)
				require.ErrorIs(t, errOf(mpi.Recv[int](c, nil, 0, 1)), mpi.ErrRevoked)
			}
		},
	}
	eachProcessorCount(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, event := range events {
			onThreads(t, world, 2, func(c *mpi.Comm) {
				pingPong(t, c, 200)
				event(t, c)
			})
		}
	})
}

func TestOneThreadFailsTheJob(t *testing.T) {
	errOwn := errors.New("out of cheese")
	for name, tt := range map[string]struct {
		end  func() error
		text string
	}{
		"error":  {func() error { return errOwn }, "thread rank 3: out of cheese"},
		"panic":  {func() error { panic("out of cheese") }, "panic: out of cheese"},
		"Goexit": {func() error { runtime.Goexit(); return nil }, "Goexit"},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Guard(t, func() {
				err := mpi.Run(2, func(world *mpi.Comm) error {
					return world.RunThreads(3, func(c *mpi.Comm) error {
						if err := c.Barrier(); err != nil {
							return err
						}
						if c.Rank() == 3 {
							return tt.end()
						}
						_, err := mpi.Recv[int](c, nil, 3, 0)
						assert.ErrorIs(t, err, mpi.ErrFailed)
						return err
					})
				})
				require.ErrorContains(t, err, tt.text)
				require.Equal(t, name == "error", errors.Is(err, errOwn))
			})
		})
	}
}

func TestClosingEndsThreadRanks(t *testing.T) {
	mpitest.Guard(t, func() {
		env, err := mpi.Init()
		require.NoError(t, err)
		threads, err := env.World().Threads(40)
		require.NoError(t, err)
		var started, ended sync.WaitGroup
		for _, c := range threads[1:] {
			started.Add(1)
			ended.Go(func() {
				started.Done()
				assert.ErrorIs(t, errOf(mpi.Recv[int](c, nil, 0, 0)), mpi.ErrClosed)
			})
		}
		started.Wait()
		require.NoError(t, mpi.Send(threads[0], []int{1}, 7, 1))
		lost, ok := errors.AsType[*mpi.UndeliveredError](env.Close())
		require.True(t, ok)
		require.Equal(t, 1, lost.Messages)
		ended.Wait()
	})
}

func TestThreadsOfAClosedRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		onThreads(t, world, 2, func(c *mpi.Comm) {
			if world.Rank() == 1 {
				send(t, c, inline, c.Rank()-2, 0)
				return
			}
			requireBlames(t, errOf(mpi.Recv[int](c, nil, c.Rank()+2, 1)), mpi.ErrClosed, 1)
			recv(t, c, inline, c.Rank()+2, 0)
		})
	})
}

func TestBadThreadCounts(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		for _, n := range []int{-1, 1 << 40} {
			if world.Rank() == 0 {
				require.ErrorIs(t, errOf(world.Threads(n)), mpi.ErrArgument)
			} else {
				requireBlames(t, errOf(world.Threads(1)), mpi.ErrRevoked, 0)
			}
		}
		none, err := world.Threads(0)
		require.NoError(t, err)
		require.Empty(t, none)
		require.ErrorIs(t, errOf((*mpi.Comm)(nil).Threads(1)), mpi.ErrArgument)

		_, err = dup(t, world).Threads(1 << 24)
		require.ErrorContains(t, err, "ranks in all are more than")
	})
}

// Rank 0 serves them in reverse, once all have said that they are about to block.
func TestAHundredThousandReceivers(t *testing.T) {
	n := 100_000
	if racesync.Enabled {
		n = 2000 // The detector's memory for each goroutine is too much.
	}
	once := func(b mpitest.Backend) bool { return b.Name == "inproc" || long && mpitest.Plain(b) }
	serve := func(t *mpitest.T, c *mpi.Comm, address func(i int) (dest, tag int)) {
		t.Await("blocking")
		for i := n - 1; i >= 0; i-- {
			if dest, tag := address(i); mpi.Send(c, []int{i}, dest, tag) != nil {
				require.Fail(t, "send", "to receiver %d", i)
			}
		}
	}
	block := func(t *mpitest.T, address func(i int) (c *mpi.Comm, tag int)) {
		var started atomic.Int64
		t.Parallel(n, func(i int) {
			if started.Add(1) == int64(n) {
				t.Announce("blocking")
			}
			got := []int{-1}
			c, tag := address(i)
			if _, err := mpi.Recv(c, got, 0, tag); err != nil || got[0] != i {
				require.Fail(t, "receive", "receiver %d got %d, %v", i, got[0], err)
			}
		})
	}
	t.Run("tags", func(t *testing.T) {
		mpitest.Job{Ranks: 2, Only: once, Slowness: 4}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
			if world.Rank() == 0 {
				serve(t, world, func(i int) (int, int) { return 1, i })
			} else {
				block(t, func(i int) (*mpi.Comm, int) { return world, i })
			}
		})
	})
	t.Run("ranks", func(t *testing.T) {
		mpitest.Job{Ranks: 1, Only: once, Slowness: 4}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
			threads, err := world.Threads(1 + n)
			require.NoError(t, err)
			t.Parallel(2, func(role int) {
				if role == 0 {
					serve(t, threads[0], func(i int) (int, int) { return 1 + i, 0 })
				} else {
					block(t, func(i int) (*mpi.Comm, int) { return threads[1+i], 0 })
				}
			})
		})
	})
}
