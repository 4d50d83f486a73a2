package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// mixedSize makes small messages follow large ones, which they could overtake.
func mixedSize(i int) int { return []int{rendezvous, inline, eager, 1, 70_000, inline, 33}[i%7] }

// checkOrder has every rank send n messages to rank 0, which receives them by each
// kind of pattern in turn. Tags repeat, so only order can tell messages apart.
func checkOrder(t *mpitest.T, c *mpi.Comm, n int) {
	const tags = 2
	sends := make([]mpi.Request, n)
	for i := range sends {
		sends[i] = mpi.Isend(c, mpitest.Payload(mixedSize(i), c.Rank()*n+i), 0, i%tags)
	}
	if c.Rank() == 0 {
		next, buf := make([]int, c.Size()), make([]byte, mixedSize(0))
		for turn := range n * c.Size() {
			source, tag := turn%c.Size(), mpi.AnyTag
			switch {
			case turn%5 < 2 || next[source] == n:
				source = mpi.AnySource
			case turn%5 < 4:
				tag = next[source] % tags
			}
			s, err := mpi.Recv(c, buf, source, tag)
			require.NoError(t, err)
			i := next[s.Source]
			require.Equal(t, i%tags, s.Tag)
			mpitest.RequirePayload(t, buf[:s.Count], mixedSize(i), s.Source*n+i)
			next[s.Source]++
		}
	}
	require.NoError(t, mpi.WaitAll(sends...))
	barrier(t, c)
}

// Small blocking receives take messages as they arrive, past the matching table.
func TestSmallWildcardReceivesKeepOrder(t *testing.T) {
	const n, tags, last = 300, 3, 7
	for name, probing := range map[string]bool{"alone": false, "beside a probe": true} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
				if c.Rank() != 0 {
					for i := range n {
						require.NoError(t, mpi.Send(c, []int{i}, 0, i%tags))
					}
					return
				}
				t.Parallel(2, func(role int) {
					if role == 1 {
						if probing {
							require.NoError(t, errOf(mpi.Probe[int](c, mpi.AnySource, last)))
						}
						return
					}
					next, got := make([]int, c.Size()), make([]int, 1)
					for turn := range 2 * n {
						source, tag := 1+turn%2, mpi.AnyTag
						if turn%7 < 4 || next[source] == n {
							source = mpi.AnySource
						} else if turn%7 == 4 {
							tag = next[source] % tags
						}
						s, err := mpi.Recv(c, got, source, tag)
						require.NoError(t, err)
						require.Equal(t, next[s.Source], got[0])
						next[s.Source]++
					}
					require.NoError(t, mpi.Send(c, got, 0, last))
				})
				require.NoError(t, errOf(mpi.Recv(c, []int{0}, 0, last)))
			})
		})
	}
}

func TestMessagesDoNotOvertake(t *testing.T) {
	mpitest.Run(t, 4, func(t *mpitest.T, c *mpi.Comm) {
		checkOrder(t, c, 100)
		checkOrder(t, dup(t, c), 20)
	}, mpi.WithDevices(2))
}

// A message goes to the earliest receive that fits, whatever its kind of pattern.
func TestReceivesMatchInPostingOrder(t *testing.T) {
	const n, tag = 64, 3
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			barrier(t, c)
			for i := range n {
				require.NoError(t, mpi.Send(c, mpitest.Payload(mixedSize(i), i), 1, tag))
			}
			return
		}
		bufs, receives := make([][]byte, n), make([]mpi.Request, n)
		for i := range n {
			kind := i + i/4 // Every kind follows more than one other.
			bufs[i] = make([]byte, mixedSize(0))
			receives[i] = mpi.Irecv(c, bufs[i], []int{0, mpi.AnySource}[kind%2], []int{tag, mpi.AnyTag}[kind/2%2])
		}
		barrier(t, c)
		for i, r := range receives {
			mpitest.RequirePayload(t, bufs[i][:wait(t, r).Count], mixedSize(i), i)
		}
	})
}

// A wildcard takes the oldest message that fits, and passes over the others.
func TestWildcardsSelect(t *testing.T) {
	const tags = 20
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() != 0 {
			var sends []mpi.Request
			for tag := range tags {
				sends = append(sends, isend(c, mixedSize(tag), 0, tag))
			}
			require.NoError(t, mpi.WaitAll(sends...))
			return
		}
		probe(t, c, 1, tags-1)
		probe(t, c, 2, tags-1)
		for tag := tags - 1; tag > 0; tag -= 2 {
			first, second := recv(t, c, mixedSize(tag), mpi.AnySource, tag), recv(t, c, mixedSize(tag), mpi.AnySource, tag)
			require.ElementsMatch(t, []int{1, 2}, []int{first.Source, second.Source})
		}
		for _, source := range []int{2, 1} {
			for tag := 0; tag < tags; tag += 2 {
				want := mpi.Status{Source: source, Tag: tag, Count: mixedSize(tag)}
				require.Equal(t, want, recv(t, c, mixedSize(tag), source, mpi.AnyTag))
			}
		}
		requireNoMessage(t, c)
	})
}

func TestWildcardsMissCollectives(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		r := mpi.Irecv(c, make([]byte, 64), mpi.AnySource, mpi.AnyTag)
		requireWorks(t, dup(t, c))
		barrier(t, c)
		requirePending(t, r)
		send(t, c, inline, c.Rank(), 9)
		require.Equal(t, mpi.Status{Source: c.Rank(), Tag: 9, Count: inline}, wait(t, r))
	})
}
