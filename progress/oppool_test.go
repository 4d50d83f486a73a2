package progress

import (
	"math"
	"reflect"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// An op is retired before its count of uses comes round to that of an old handle.
func TestStaleRequestNeverFitsAgain(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c := everyone(newJob(t, 1)[0], 0)
	first := c.Isend(nil, raw, Nobody, 0, Standard)
	stale := []Request{first}
	_, err := first.Wait()
	require.NoError(t, err)

	const usesLeft = 4
	first.op.state = math.MaxUint32 - 2*usesLeft + 1
	reuses := 0
	for use := range 4 * usesLeft * leastRestock {
		r := c.Isend(nil, raw, Nobody, 0, Standard)
		if r.op == first.op {
			reuses++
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
	require.Equal(t, usesLeft-1, reuses, "the op is recycled, and then retired")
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
	for i := range c.dev.ops {
		for _, o := range []*op{c.dev.ops[i].head, c.dev.ops[i].stock} {
			for ; o != nil; o = o.next {
				kept++
			}
		}
	}
	require.LessOrEqual(t, kept, 4*opBatch*len(c.dev.ops))
}

func TestCreditCoversAMessage(t *testing.T) {
	require.LessOrEqual(t, int(reflect.TypeFor[op]().Size()), envelopeCost)
}
