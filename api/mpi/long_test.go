//go:build long

package mpi_test

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/internal/racesync"
)

const long = true

func TestCountsBeyond32Bits(t *testing.T) {
	if racesync.Enabled {
		t.Skip("the race detector's shadow of 8 GiB would not fit")
	}
	const most = 1<<32 + 17
	var bufs [2][]byte // Jobs share them, since new pages take longer than all else.
	mpitest.Job{Ranks: 2, Slowness: 10}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		if clear(bufs[c.Rank()]); bufs[c.Rank()] == nil {
			bufs[c.Rank()] = make([]byte, most)
		}
		buf := bufs[c.Rank()]
		for tag, n := range []int{1<<31 + 17, most} {
			if c.Rank() == 0 {
				require.NoError(t, mpi.Send(c, mpitest.Fill(buf[:n], tag), 1, tag))
				continue
			}
			require.Equal(t, n, probe(t, c, 0, tag).Count)
			s, err := mpi.Recv(c, buf, 0, tag)
			require.NoError(t, err)
			mpitest.RequirePayload(t, buf[:s.Count], n, tag)
		}
	})
	clear(bufs[:])
	debug.FreeOSMemory()
}
