package progress

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Close can find that a peer has gone before the monitor has swept its link.
func TestCloseReportsTheBacklogOfAPeerThatHasJustGone(t *testing.T) {
	c, port := newSinkJob(t, sharedMemoryLimits)
	e, d := c.engine, c.dev
	d.locked(func() { port.full = true })
	c.Isend([]byte("abandoned"), raw, 1, 0, Standard)
	d.locked(func() { d.Down(1, errors.New("gone")) })
	e.peers[1].closed.Store(true)

	sweep := time.AfterFunc(50*time.Millisecond, func() { e.peerClosed(1) })
	defer sweep.Stop()
	var undelivered *UndeliveredError
	require.ErrorAs(t, e.Close(), &undelivered)
	require.Equal(t, 1, undelivered.Messages)
}
