package progress

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// An op is retired before its count of uses comes round to that of an old handle.
func TestStaleRequestNeverFitsAgain(t *testing.T) {
	c := everyone(newJob(t, 1)[0], 0)
	first := c.Isend(nil, raw, Nobody, 0, Standard)
	stale := []Request{first}
	_, err := first.Wait()
	require.NoError(t, err)

	const usesLeft = 4
	first.op.state = math.MaxUint32 - 2*usesLeft + 1
	for use := range 2 * usesLeft {
		r := c.Isend(nil, raw, Nobody, 0, Standard)
		if use == 0 {
			require.Same(t, first.op, r.op, "the op is recycled")
		} else if use >= usesLeft {
			require.NotSame(t, first.op, r.op, "the op is retired")
		}
		_, err := r.Wait()
		require.NoError(t, err)

		stale = append(stale, r)
		for i, old := range stale {
			done, _, err := old.Test()
			require.True(t, done, "request %d is pending again after use %d", i, use)
			require.ErrorIs(t, err, ErrConsumed)
		}
	}
}

func TestListKeepsLittleOfABurst(t *testing.T) {
	c := everyone(newJob(t, 1)[0], 0)
	for _, burst := range []int{40 * opBatch, 1} {
		requests := make([]Request, burst)
		for i := range requests {
			requests[i] = c.Irecv(nil, raw, 0, 0)
			require.NoError(t, c.Send(nil, raw, 0, 0, Standard))
		}
		require.NoError(t, WaitAll(requests))
	}
	kept := 0
	for o := c.dev.opList(0).head; o != nil; o = o.next {
		kept++
	}
	require.LessOrEqual(t, kept, 4*opBatch)
}
