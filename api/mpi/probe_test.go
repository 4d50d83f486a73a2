package mpi_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestProbeLeavesTheMessage(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		requireNoMessage(t, c)
		for tag, n := range protocols {
			if barrier(t, c); c.Rank() == 0 {
				send(t, c, n, 1, tag)
				continue
			}
			want := mpi.Status{Source: 0, Tag: tag, Count: n}
			t.Parallel(8, func(i int) { // One message wakes them all.
				require.Equal(t, want, probe(t, c, []int{0, mpi.AnySource}[i%2], []int{tag, mpi.AnyTag}[i/2%2]))
			})
			found, s, err := mpi.Iprobe[float32](c, 0, tag)
			require.NoError(t, err)
			require.True(t, found)
			require.Equal(t, n/4, s.Count)
			found, s, err = mpi.Iprobe[byte](c, 0, tag+1)
			require.NoError(t, err)
			require.False(t, found)
			require.Zero(t, s)
			require.Equal(t, want, recv(t, c, n, 0, tag))
			requireNoMessage(t, c)
		}
	})
}

func TestIprobeLoopEnds(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for tag := range 20 {
			if tag%2 == c.Rank() {
				send(t, c, mixedSize(tag), 1-c.Rank(), tag)
				continue
			}
			for found := false; !found; {
				var err error
				found, _, err = mpi.Iprobe[byte](c, mpi.AnySource, tag)
				require.NoError(t, err)
			}
			recv(t, c, mixedSize(tag), mpi.AnySource, tag)
		}
	})
}

func TestMprobeTakesTheMessage(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range protocols {
			if barrier(t, c); c.Rank() == 0 {
				require.NoError(t, mpi.WaitAll(isend(c, n, 1, 1), isend(c, n, 1, 2)))
				continue
			}
			m, s, err := mpi.Mprobe[byte](c, mpi.AnySource, mpi.AnyTag)
			require.NoError(t, err)
			require.Equal(t, mpi.Status{Source: 0, Tag: 1, Count: n}, s)
			require.Equal(t, 2, recv(t, c, n, mpi.AnySource, mpi.AnyTag).Tag)
			requireNoMessage(t, c)

			var winners atomic.Int32
			t.Parallel(4, func(int) {
				buf := make([]byte, n)
				got, err := m.Recv(buf)
				if err != nil {
					require.ErrorIs(t, err, mpi.ErrConsumed)
					requireZero(t, buf)
					return
				}
				winners.Add(1)
				require.Equal(t, s, got)
				mpitest.RequirePayload(t, buf, n, 1)
			})
			require.EqualValues(t, 1, winners.Load())
		}
	})
}

func TestRecvAllocAmongGoroutines(t *testing.T) {
	const goroutines, each, senders = 64, 3, 2
	size := func(tag int) int {
		if tag == 7 {
			return scale(2<<20, 100e6)
		}
		return []int{0, 1, 40, eager, 5000, rendezvous}[tag%6]
	}
	mpitest.Run(t, 1+senders, func(t *mpitest.T, c *mpi.Comm) {
		if c.Rank() != 0 {
			for tag := c.Rank() - 1; tag < goroutines*each; tag += senders {
				send(t, c, size(tag), 0, tag)
			}
			return
		}
		var seen [goroutines * each]atomic.Bool
		t.Parallel(goroutines, func(int) {
			for range each {
				buf, s, err := mpi.RecvAlloc[byte](c, mpi.AnySource, mpi.AnyTag)
				require.NoError(t, err)
				require.Equal(t, mpi.Status{Source: 1 + s.Tag%senders, Tag: s.Tag, Count: len(buf)}, s)
				mpitest.RequirePayload(t, buf, size(s.Tag), s.Tag)
				require.False(t, seen[s.Tag].Swap(true), "tag %d came twice", s.Tag)
			}
		})
	})
}
