package mpi_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// sizesAround returns the sizes within two bytes of each given one.
func sizesAround(centres ...int) (sizes []int) {
	for _, centre := range centres {
		for n := max(centre-2, 0); n <= centre+2; n++ {
			sizes = append(sizes, n)
		}
	}
	return sizes
}

// exchangeSizes sends each size from rank 0 to dest twice: to a receive that was
// posted before, and to one posted after its arrival. No buffer is aligned.
func exchangeSizes(t *mpitest.T, c *mpi.Comm, dest int, sizes []int) {
	const guard, ready = 9, math.MaxInt32
	out, in := make([]byte, slices.Max(sizes)+3), make([]byte, slices.Max(sizes)+2*guard)
	for tag, n := range sizes {
		for _, expected := range []bool{true, false} {
			var sent, received mpi.Request
			buf := in[guard : n+2*guard]
			if c.Rank() == dest && expected {
				received = mpi.Irecv(c, buf, 0, tag)
				send(t, c, 0, 0, ready)
			}
			if c.Rank() == 0 {
				if expected {
					recv(t, c, 0, dest, ready)
				}
				sent = mpi.Isend(c, mpitest.Fill(out[3:][:n], tag), dest, tag)
			}
			if c.Rank() == dest {
				if !expected {
					probe(t, c, 0, tag)
					received = mpi.Irecv(c, buf, 0, tag)
				}
				require.Equal(t, mpi.Status{Source: 0, Tag: tag, Count: n}, wait(t, received))
				mpitest.RequirePayload(t, buf[:n], n, tag)
				requireZero(t, in[:guard])
				requireZero(t, buf[n:])
				clear(buf)
			}
			wait(t, sent)
		}
	}
}

func TestSizes(t *testing.T) {
	var sizes []int
	for n := range 130 {
		sizes = append(sizes, n)
	}
	for n := 256; n <= scale(256<<10, 16<<20); n *= 2 {
		sizes = append(sizes, sizesAround(n)...)
	}
	sizes = append(sizes, 1<<20+17)
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) { exchangeSizes(t, c, 1, sizes) })
}

func TestSizesAroundChosenThresholds(t *testing.T) {
	for name, limits := range map[string]struct{ inline, eager int }{
		"none": {0, 0}, "odd": {5, 777}, "most": {256 << 10, 256 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
				exchangeSizes(t, c, 1, sizesAround(0, 16, 32, limits.inline, limits.eager))
			}, mpi.WithInlineLimit(limits.inline), mpi.WithEagerLimit(limits.eager))
		})
	}
}

func TestRanksDifferInSettings(t *testing.T) {
	mpitest.Job{Ranks: 4, RankOptions: func(rank int) []mpi.Option {
		return []mpi.Option{
			mpi.WithDevices([]int{1, 3, 2, 5}[rank]),
			mpi.WithEagerLimit([]int{64 << 10, 0, 100, 4096}[rank]),
			mpi.WithInlineLimit([]int{64 << 10, 0, 8, 64}[rank]),
			mpi.WithUnexpectedBudget([]int{1 << 20, 64 << 20, 0, 4096}[rank]),
			mpi.WithSingleCopy(rank != 2),
		}
	}}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		comms := make([]*mpi.Comm, 8)
		for i := range comms {
			comms[i] = dup(t, c)
		}
		t.Parallel(len(comms), func(i int) {
			requireWorks(t, comms[i])
			checkOrder(t, comms[i], 12)
		})
		exchangeSizes(t, c, 1, sizesAround(32, 64<<10, 256<<10))
	})
}

func TestSendToSelf(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		self := c.Self()
		require.Equal(t, []int{0, 1}, []int{self.Rank(), self.Size()})
		exchangeSizes(t, self, 0, []int{0, inline, eager, rendezvous, 1<<20 + 17})
		requireWorks(t, self)
		requireWorks(t, dup(t, self))

		// The same tag in the world and in Self, which must not meet.
		inWorld := isend(c, rendezvous, c.Rank(), 5)
		probe(t, c, c.Rank(), 5)
		requireNoMessage(t, self)
		t.Parallel(2, func(i int) {
			if i == 0 {
				require.NoError(t, mpi.Ssend(self, mpitest.Payload(inline, 5), 0, 5))
			} else {
				recv(t, self, inline, mpi.AnySource, 5)
			}
		})
		require.Equal(t, c.Rank(), recv(t, c, rendezvous, mpi.AnySource, 5).Source)
		wait(t, inWorld)
	}, mpi.WithDevices(3))
}

func TestProcNull(t *testing.T) {
	mpitest.Run(t, 1, func(t *mpitest.T, c *mpi.Comm) {
		buf := make([]byte, rendezvous)
		nothing := func(s mpi.Status, err error) {
			require.NoError(t, err)
			require.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, s)
		}
		require.NoError(t, mpi.Send(c, buf, mpi.ProcNull, 1))
		require.NoError(t, mpi.Ssend(c, buf, mpi.ProcNull, 1))
		wait(t, mpi.Isend(c, buf, mpi.ProcNull, 1))
		nothing(mpi.Recv(c, buf, mpi.ProcNull, 1))
		nothing(mpi.Irecv(c, buf, mpi.ProcNull, mpi.AnyTag).Wait())
		nothing(mpi.Sendrecv(c, buf, mpi.ProcNull, 1, buf, mpi.ProcNull, 1))
		nothing(mpi.Probe[int](c, mpi.ProcNull, 1))

		found, s, err := mpi.Iprobe[int](c, mpi.ProcNull, 1)
		nothing(s, err)
		require.True(t, found)
		m, s, err := mpi.Mprobe[byte](c, mpi.ProcNull, 1)
		nothing(s, err)
		nothing(m.Recv(buf))
		got, s, err := mpi.RecvAlloc[int](c, mpi.ProcNull, 1)
		nothing(s, err)
		require.Empty(t, got)

		requireZero(t, buf)
		requireNoMessage(t, c)
	})
}

func TestSendrecv(t *testing.T) {
	eachRankCount(t, []int{1, 3}, func(t *mpitest.T, c *mpi.Comm) {
		left, right := ring(c)
		for _, n := range protocols {
			dst := make([]byte, n+1)
			s, err := mpi.Sendrecv(c, dst, mpi.AnySource, mpi.AnyTag, mpitest.Payload(n, c.Rank()), right, 10+c.Rank())
			require.NoError(t, err)
			require.Equal(t, mpi.Status{Source: left, Tag: 10 + left, Count: n}, s)
			mpitest.RequirePayload(t, dst[:n], n, left)
		}

		// A line has ends.
		if c.Rank() == 0 {
			left = mpi.ProcNull
		}
		if right == 0 {
			right = mpi.ProcNull
		}
		got := -1
		s, err := mpi.Sendrecv(c, mpi.One(&got), left, 0, []int{c.Rank()}, right, 0)
		require.NoError(t, err)
		require.Equal(t, left, s.Source)
		require.Equal(t, c.Rank()-1, got)
	})
}

func TestSsendWaitsForItsReceive(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for tag, event := range []string{"empty", "small"} {
			if c.Rank() == 0 {
				require.NoError(t, mpi.Ssend(c, mpitest.Payload(tag*inline, tag), 1, tag))
				require.True(t, t.Announced(event), "Ssend returned before its receive")
				continue
			}
			probe(t, c, 0, tag)
			time.Sleep(2 * time.Millisecond)
			t.Announce(event)
			recv(t, c, tag*inline, 0, tag)
		}
	})
}

func TestTagsKeepAllTheirBits(t *testing.T) {
	tags := []int{0, 1, 1 << 16, 1 << 31, 1 << 32, 1<<32 + 1, math.MaxInt}
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		var sends []mpi.Request
		for i, tag := range tags {
			sends = append(sends, isend(c, i, 1-c.Rank(), tag))
		}
		for i, tag := range slices.Backward(tags) {
			require.Equal(t, tag, recv(t, c, i, 1-c.Rank(), tag).Tag)
		}
		require.NoError(t, mpi.WaitAll(sends...))
	})
}

// A sender may overwrite its buffer as soon as the send has completed.
func TestBufferIsFreeAfterSend(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		buf := make([]byte, rendezvous)
		for tag := range 60 {
			n := protocols[tag%len(protocols)]
			if c.Rank() == 1 {
				recv(t, c, n, 0, tag)
				continue
			}
			if mpitest.Fill(buf[:n], tag); tag%2 == 0 {
				require.NoError(t, mpi.Send(c, buf[:n], 1, tag))
			} else {
				wait(t, mpi.Isend(c, buf[:n], 1, tag))
			}
			clear(buf[:n])
		}
	})
}
