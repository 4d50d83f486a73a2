package mpi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// eachPlacement runs body on five ranks, with two transports.
func eachPlacement(t *testing.T, body mpitest.Body, opts ...mpi.Option) {
	for name, p := range map[string]mpitest.Placement{
		"block": mpitest.Block(2), "cyclic": mpitest.Cyclic(2), "reversed": mpitest.Listed(2, 1, 1, 0, 0),
		"unequal": mpitest.Listed(0, 0, 1, 0, 0),
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Job{
				Ranks: 5, Options: append(opts, mpitest.OnHosts(p)),
				Only: func(b mpitest.Backend) bool { return b.Placement != nil },
			}.Run(t, body)
		})
	}
}

// Each rank takes every protocol from all at once, in each sender's order.
func TestMixedTransportsMeetInOneReceive(t *testing.T) {
	// The transports' eager limits lie between these.
	sizes := []int{inline, rendezvous, 12 << 10, eager, 40 << 10}
	eachPlacement(t, func(t *mpitest.T, c *mpi.Comm) {
		var sends []mpi.Request
		for tag, size := range sizes {
			for dest := range c.Size() {
				sends = append(sends, mpi.Isend(c, mpitest.Payload(size, c.Rank()), dest, tag))
			}
		}
		next := make([]int, c.Size())
		for range sends {
			got, s, err := mpi.RecvAlloc[byte](c, mpi.AnySource, mpi.AnyTag)
			require.NoError(t, err)
			require.Equal(t, next[s.Source], s.Tag)
			mpitest.RequirePayload(t, got, sizes[s.Tag], s.Source)
			next[s.Source]++
		}
		require.NoError(t, mpi.WaitAll(sends...))
	})
}

// A token goes round ranks that sleep at once, so either port must wake each.
func TestMixedTransportsWakeSleepers(t *testing.T) {
	eachPlacement(t, func(t *mpitest.T, c *mpi.Comm) {
		for step := 1; step < c.Size(); step++ {
			from, to := (c.Rank()+c.Size()-step)%c.Size(), (c.Rank()+step)%c.Size()
			for _, size := range protocols {
				if c.Rank() != 0 {
					recv(t, c, size, from, 0)
				} else {
					time.Sleep(5 * time.Millisecond) // Longer than any nap.
				}
				if send(t, c, size, to, 0); c.Rank() == 0 {
					recv(t, c, size, from, 0)
				}
			}
		}
	}, mpi.WithSpin(0))
}
