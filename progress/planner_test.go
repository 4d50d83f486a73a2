package progress

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Enough stages pass for the planner to try each method within a message.
func TestLongMessagesMoveInStages(t *testing.T) {
	data := make([]byte, 5*roundBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	sizes := []int{2 * roundBytes, 2*roundBytes - 1, 4*roundBytes + 1, 5000, len(data) - 7}
	for _, singleCopy := range []bool{true, false} {
		engines := newJob(t, 2, sharedMemory(t), WithSingleCopy(singleCopy))
		sender, receiver := everyone(engines[0], 0), everyone(engines[1], 0)
		var bufs [][]byte
		for _, size := range sizes {
			bufs = append(bufs, make([]byte, size))
		}
		for round := range 4 {
			var requests []Request
			for _, buf := range bufs {
				requests = append(requests,
					sender.Isend(data[round:][:len(buf)], raw, 1, 0, Standard), receiver.Irecv(buf, raw, 0, 0))
			}
			require.NoError(t, WaitAll(requests))
			for _, buf := range bufs {
				require.True(t, bytes.Equal(data[round:][:len(buf)], buf), "%d bytes in round %d", len(buf), round)
			}
		}
	}
}
