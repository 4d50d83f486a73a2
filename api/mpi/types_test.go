package mpi_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// eachMismatch sends the n elements of S that each protocol takes from rank 0 to
// rank 1, whose post must refuse them, before and after they arrive. The sender
// must not notice, and the message must be gone.
func eachMismatch[S any](t *mpitest.T, c *mpi.Comm, post func(n int) mpi.Request, check func(n int, err error)) {
	for _, size := range protocols {
		n := size / int(unsafe.Sizeof(*new(S)))
		for _, expected := range []bool{true, false} {
			var r mpi.Request
			if c.Rank() == 1 && expected {
				r = post(n)
			}
			if barrier(t, c); c.Rank() == 0 {
				require.NoError(t, mpi.Send(c, make([]S, n), 1, 7))
			} else {
				if !expected {
					probe(t, c, 0, 7)
					r = post(n)
				}
				check(n, errOf(r.Wait()))
				requireNoMessage(t, c)
			}
			barrier(t, c)
		}
	}
	requireWorks(t, c)
}

func TestTruncation(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		const guard = 16
		memory := mpitest.Payload(rendezvous+2*guard, 1)
		for _, room := range []func(n int) int{func(n int) int { return n - 1 }, func(int) int { return 0 }} {
			eachMismatch[byte](t, c, func(n int) mpi.Request {
				return mpi.Irecv(c, memory[guard:][:room(n)], mpi.AnySource, mpi.AnyTag)
			}, func(n int, err error) {
				var short *mpi.TruncateError
				require.ErrorAs(t, err, &short)
				require.Equal(t, mpi.TruncateError{Source: 0, Tag: 7, Count: n, Capacity: room(n)}, *short)
				mpitest.RequirePayload(t, memory, len(memory), 1)
			})
		}
		eachMismatch[int32](t, c, func(n int) mpi.Request {
			return mpi.Irecv(c, make([]int32, n/2), 0, 7)
		}, func(n int, err error) {
			require.ErrorContains(t, err, fmt.Sprintf("message of %d elements", n))
			require.ErrorContains(t, err, fmt.Sprintf("buffer of %d", n/2))
		})
	})
}

func TestTypeMismatch(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		buf := slices.Repeat([]int64{-1}, rendezvous/8)
		eachMismatch[float64](t, c, func(int) mpi.Request { return mpi.Irecv(c, buf, 0, 7) }, func(_ int, err error) {
			require.ErrorIs(t, err, mpi.ErrType)
			require.ErrorContains(t, err, "int64")
			require.NotContains(t, slices.Compact(slices.Clone(buf)), int64(0), "the buffer was touched")
		})
	})
}

func TestMismatchThroughProbes(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range []int{1, rendezvous / 8} {
			if c.Rank() == 0 {
				for tag := range 3 {
					require.NoError(t, mpi.Ssend(c, make([]float64, n), 1, tag))
				}
				continue
			}
			require.ErrorIs(t, errOf(mpi.Probe[int64](c, 0, 0)), mpi.ErrType)
			require.ErrorIs(t, errOf2(mpi.Iprobe[int64](c, 0, 0)), mpi.ErrType)
			got, _, err := mpi.RecvAlloc[float64](c, 0, 0) // The probes left it.
			require.NoError(t, err)
			require.Len(t, got, n)

			require.ErrorIs(t, errOf2(mpi.RecvAlloc[int64](c, 0, 1)), mpi.ErrType)

			m, _, err := mpi.Mprobe[float64](c, 0, 2)
			require.NoError(t, err)
			require.ErrorAs(t, errOf(m.Recv(got[1:])), new(*mpi.TruncateError))
			require.ErrorIs(t, errOf(m.Recv(got)), mpi.ErrConsumed)
		}
	})
}

// travel sends n elements of S to the caller, and receives them as R.
func travel[S, R any](c *mpi.Comm, n int) error {
	r := mpi.Isend(c, make([]S, n), 0, 0)
	_, _, err := mpi.RecvAlloc[R](c, 0, 0)
	return cmp.Or(errOf(r.Wait()), err)
}

func TestStructureDecidesWhatMatches(t *testing.T) {
	type (
		metres float64
		point  struct{ X, Y float64 }
		mixed  struct {
			A int32
			B float32
		}
		swapped struct {
			B float32
			A int32
		}
		padded struct {
			A int8
			B int64
		}
		nested struct {
			M [1]mixed
			_ [0]int8
			P point
		}
		flat struct {
			A    int32
			B    float32
			X, Y metres
		}
	)
	require.NoError(t, mpi.Run(1, func(c *mpi.Comm) error {
		for i, err := range []error{
			travel[metres, float64](c, 3), travel[int, int64](c, 3), travel[point, [2]float64](c, 3),
			travel[nested, flat](c, 3), travel[padded, padded](c, 3), travel[struct{}, struct{}](c, 3),
			travel[point, byte](c, 3), travel[byte, point](c, 32), travel[point, bool](c, 0),
		} {
			assert.NoError(t, err, "match %d", i)
		}
		for i, err := range []error{
			travel[int64, uint64](c, 2), travel[int32, int64](c, 2), travel[int8, bool](c, 2),
			travel[mixed, swapped](c, 2), travel[padded, [2]int64](c, 2), travel[complex128, point](c, 2),
			travel[[2]float64, [4]float64](c, 2), travel[byte, point](c, 31), travel[int64, struct{}](c, 2),
		} {
			assert.ErrorIs(t, err, mpi.ErrType, "mismatch %d", i)
		}
		return nil
	}))
}

func TestStructsTravel(t *testing.T) {
	type particle struct {
		ID       int16
		Position [3]float64
		Alive    bool
	}
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		want := []particle{{1, [3]float64{1, 2, 3}, true}, {-2, [3]float64{4, 5, 6}, false}}
		got := make([]particle, 5)
		s, err := mpi.Sendrecv(c, got, 1-c.Rank(), 0, want, 1-c.Rank(), 0)
		require.NoError(t, err)
		require.Equal(t, want, got[:s.Count])
	})
}

// refusesPointers checks that every call refuses T, and names the field.
func refusesPointers[T any](t *testing.T, c *mpi.Comm, field string) {
	var zero T
	a, b, op := make([]T, 1), make([]T, 1), mpi.OpOf(func(a, _ T) T { return a })
	for i, err := range []error{
		mpi.Send(c, a, 0, 0), mpi.Ssend(c, a, 0, 0), mpi.Send[T](c, nil, mpi.ProcNull, 0),
		errOf(mpi.Recv(c, a, 0, 0)), errOf2(mpi.RecvAlloc[T](c, 0, 0)), errOf(mpi.Sendrecv(c, a, 0, 0, b, 0, 0)),
		errOf(mpi.Isend(c, a, 0, 0).Wait()), errOf(mpi.Irecv(c, a, 0, 0).Wait()),
		errOf(mpi.Probe[T](c, 0, 0)), errOf2(mpi.Iprobe[T](c, 0, 0)), errOf2(mpi.Mprobe[T](c, 0, 0)),
		mpi.Bcast(c, a, 0), mpi.Allreduce(c, a, b, op), errOf(mpi.AllreduceOne(c, zero, op)),
		mpi.Allgather(c, a, b), mpi.Alltoall(c, a, b), errOf(mpi.Alloc[T](c, 1)),
	} {
		assert.ErrorIs(t, err, mpi.ErrType, "call %d on %s", i, field)
		assert.ErrorContains(t, err, field, "call %d", i)
	}
}

func TestPointersAreRefused(t *testing.T) {
	type (
		inner struct {
			N    int
			Name string
		}
		outer struct {
			X     float64
			Items [2]inner
		}
	)
	mpitest.Guard(t, func() {
		require.NoError(t, mpi.Run(1, func(c *mpi.Comm) error {
			refusesPointers[*int](t, c, "*int")
			refusesPointers[string](t, c, "string")
			refusesPointers[[]byte](t, c, "[]uint8")
			refusesPointers[[3]*int](t, c, "*int")
			refusesPointers[error](t, c, "error")
			refusesPointers[outer](t, c, "outer.Items[…].Name")
			refusesPointers[time.Time](t, c, "time.Time.loc")
			refusesPointers[struct{ M map[int]int }](t, c, ".M")
			refusesPointers[struct{ C chan int }](t, c, ".C")
			refusesPointers[struct{ F func() }](t, c, ".F")
			refusesPointers[struct{ P unsafe.Pointer }](t, c, ".P")
			return nil
		}))
	})
}
