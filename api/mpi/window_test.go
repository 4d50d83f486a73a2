package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

// eachWindow calls f with an allocated window, then an exposed one, and frees them.
func eachWindow[T any](t require.TestingT, c *mpi.Comm, n int, f func(w *mpi.Window[T])) {
	for _, open := range []func() (*mpi.Window[T], error){
		func() (*mpi.Window[T], error) { return mpi.AllocWindow[T](c, n) },
		func() (*mpi.Window[T], error) { return mpi.ExposeWindow(c, make([]T, n)) },
	} {
		w, err := open()
		require.NoError(t, err)
		f(w)
		require.NoError(t, w.Free())
	}
}

func TestPutAndGet(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		left, right := ring(c)
		eachWindow(t, c, rendezvous+1+c.Rank(), func(w *mpi.Window[byte]) {
			require.Equal(t, rendezvous+1+right, w.Len(right))
			for _, n := range append([]int{0}, protocols...) {
				require.NoError(t, mpi.Put(w, mpitest.Payload(n, c.Rank()), right, 1))
				require.NoError(t, w.Fence())
				mpitest.RequirePayload(t, w.Local()[1:][:n], n, left)
				got := make([]byte, n)
				require.NoError(t, errors.Join(mpi.Get(w, got, left, 1), w.Flush(left)))
				mpitest.RequirePayload(t, got, n, right)
				require.NoError(t, w.Fence())
			}
			direct, err := w.Shared(left)
			require.NoError(t, err)
			if direct != nil {
				mpitest.RequirePayload(t, direct[1:][:rendezvous], rendezvous, right)
			}
		})
	})
}

func TestAllocatedWindowsAreShared(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: func(b mpitest.Backend) bool { return b.Name == "shm" || b.Name == "procs-shm" }}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		w, err := mpi.AllocWindow[int](c, 1)
		require.NoError(t, err)
		other, err := w.Shared(1 - c.Rank())
		require.NoError(t, err)
		other[0] = 7 + c.Rank()
		require.NoError(t, w.Fence())
		require.Equal(t, []int{8 - c.Rank()}, w.Local())
		require.NoError(t, w.Free())
	})
}

// contend has every rank change rank 0's elements in every way at once.
func contend[T mpi.Word](t require.TestingT, c *mpi.Comm) {
	rounds := scale(8, 600)
	eachWindow(t, c, 3, func(w *mpi.Window[T]) {
		for range rounds {
			require.NoError(t, mpi.Accumulate(w, []T{1, 2}, 0, 0, mpi.AtomicSum))
			require.NoError(t, errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.AtomicSum)))
			for seen, guess := T(0), T(1); seen != guess; {
				var err error
				guess = seen
				seen, err = mpi.CompareAndSwap(w, guess, guess+1, 0, 0)
				require.NoError(t, err)
			}
			// The lock makes a plain increment safe.
			v := make([]T, 1)
			require.NoError(t, errors.Join(w.Lock(0), mpi.Get(w, v, 0, 2), w.Flush(0)))
			require.NoError(t, errors.Join(mpi.Put(w, []T{v[0] + 1}, 0, 2), w.Unlock(0)))
		}
		require.NoError(t, w.Fence())
		if all := T(rounds * c.Size()); c.Rank() == 0 {
			require.Equal(t, []T{3 * all, 2 * all, all}, w.Local())
		}
	})
}

func TestAtomicsAndLocksUnderContention(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		contend[int64](t, c)
		contend[float32](t, c)
	})
}

func TestWindowsOfThreads(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		require.NoError(t, c.RunThreads(2, func(thread *mpi.Comm) error {
			contend[uint64](t, thread)
			return nil
		}))
	})
}

func checkOperators[T mpi.Word](t *mpitest.T, c *mpi.Comm, extreme T, last mpi.AtomicOp) {
	eachWindow(t, c, 1, func(w *mpi.Window[T]) {
		for op, want := range []T{12 + extreme, 12 * extreme, min(12, extreme), max(12, extreme), 8, 14, 6}[:last+1] {
			operand := []T{extreme, 10}[op/4]
			require.NoError(t, mpi.Accumulate(w, []T{12}, 1-c.Rank(), 0, mpi.AtomicReplace))
			before, err := mpi.FetchAndOp(w, operand, 1-c.Rank(), 0, mpi.AtomicOp(op))
			require.NoError(t, err)
			after, err := mpi.FetchAndOp(w, 99, 1-c.Rank(), 0, mpi.AtomicKeep)
			require.NoError(t, err)
			require.Equal(t, []T{12, want}, []T{before, after}, "operator %d", op)
		}
	})
}

func TestAtomicOperators(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: func(b mpitest.Backend) bool { return b.Name == "inproc-send" || b.Name == "shm" }}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		checkOperators[int32](t, c, -3, mpi.AtomicXor)
		checkOperators[int](t, c, -3, mpi.AtomicXor)
		checkOperators[uint32](t, c, math.MaxUint32, mpi.AtomicXor)
		checkOperators[uint64](t, c, math.MaxUint64, mpi.AtomicXor)
		checkOperators[float32](t, c, -0.5, mpi.AtomicMax)
		checkOperators[float64](t, c, -0.5, mpi.AtomicMax)
	})
}

// Long commands take another way than short ones, and many fill the target's queue.
func TestAccumulationsKeepTheirOrder(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		const n = 5000
		eachWindow(t, c, n, func(w *mpi.Window[int]) {
			var wg sync.WaitGroup
			wg.Go(func() {
				for i := range 300 {
					assert.NoError(t, mpi.Put(w, []int{i}, 1-c.Rank(), i))
				}
				assert.NoError(t, w.FlushAll())
			})
			for i := range 300 {
				src := slices.Repeat([]int{i}, []int{1, n - 300}[i%100/99])
				require.NoError(t, mpi.Accumulate(w, src, 1-c.Rank(), 300, mpi.AtomicReplace))
				require.NoError(t, mpi.Accumulate(w, []int{2}, 1-c.Rank(), 300, mpi.AtomicProd))
			}
			wg.Wait()
			require.NoError(t, w.Fence())
			require.Equal(t, append(series(0, 300), 598, 299), w.Local()[:302])
			require.Equal(t, 299, w.Local()[n-1])
		})
	}, mpi.WithEagerLimit(eager))
}

func TestReadersShareALock(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		w, err := mpi.ExposeWindow[int](c, nil)
		require.NoError(t, err)
		require.NoError(t, errors.Join(w.RLock(1), c.Barrier()))
		require.ErrorIs(t, w.Unlock(1), mpi.ErrArgument)
		require.NoError(t, errors.Join(w.RUnlock(1), w.Lock(1), w.Unlock(1), w.Free()))
	})
}

func TestBadWindowCalls(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		require.ErrorIs(t, errOf(mpi.AllocWindow[int](c, c.Rank()-1)), []error{mpi.ErrArgument, mpi.ErrRevoked}[c.Rank()])
		require.ErrorIs(t, errOf(mpi.ExposeWindow(c, []*int{nil})), mpi.ErrType)
		if c.Rank() == 0 {
			require.ErrorIs(t, errOf(mpi.ExposeWindow(c, []int{1})), mpi.ErrMismatch)
		} else {
			require.ErrorIs(t, errOf(mpi.ExposeWindow(c, []float64{1})), mpi.ErrMismatch)
		}

		var d diary
		var freed *mpi.Window[float64]
		eachWindow(t, c, 4, func(w *mpi.Window[float64]) {
			two := []float64{1, 2}
			for _, err := range []error{
				mpi.Put(w, two, 1, 3), mpi.Put(w, two, 1, -1), mpi.Get(w, two, 1, math.MaxInt), mpi.Get(w, two, 2, 0),
				mpi.Accumulate(w, two, 0, 0, mpi.AtomicXor), errOf(mpi.FetchAndOp(w, 1, 0, 0, 99)),
				errOf(mpi.CompareAndSwap(w, 0, 1, 0, 4)), w.Lock(mpi.AnySource), w.RUnlock(0),
				mpi.Put(freed, two, 0, 0), freed.Fence(), freed.Free(), d.key().Set(freed, ""),
			} {
				require.ErrorIs(t, err, mpi.ErrArgument)
			}
			require.NoError(t, errors.Join(mpi.Put(w, two, mpi.ProcNull, 0), d.key().Set(w, "a"), w.Fence()))
			require.Equal(t, make([]float64, 4), w.Local())
			freed = w
		})
		d.require(t, "delete a", "delete a")
	})
}

func TestWindowsStrandNobody(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		// Rank 0 leaves with a lock that rank 1 wants, or fails while that one polls.
		for _, cause := range []error{nil, errHook} {
			err := mpi.Run(3, func(c *mpi.Comm) error {
				w, err := mpi.AllocWindow[int](c, 1)
				if err == nil && c.Rank() == 0 {
					return errors.Join(w.Lock(2), c.Barrier(), cause)
				}
				if err = errors.Join(err, c.Barrier()); c.Rank() == 1 && cause == nil {
					err = w.Lock(2)
				}
				for err == nil {
					_, err = mpi.FetchAndOp(w, 0, 2, 0, mpi.AtomicKeep)
				}
				return nil
			}, options()...)
			require.ErrorIs(t, err, cmp.Or(cause, mpi.ErrArgument))
		}
	})
}

// Ranks draw numbers of tasks from a counter on rank 0.
func ExampleFetchAndOp() {
	_ = mpi.Run(4, func(world *mpi.Comm) error {
		counter, err := mpi.AllocWindow[int](world, 1)
		sum := 0
		for task := 0; err == nil && task < 100; task, err = mpi.FetchAndOp(counter, 1, 0, 0, mpi.AtomicSum) {
			sum += task
		}
		if err != nil {
			return err
		}
		if sum, err = mpi.AllreduceOne(world, sum, mpi.Sum); world.Rank() == 0 {
			fmt.Println("the tasks add up to", sum)
		}
		return errors.Join(err, counter.Free())
	})
	// Output: the tasks add up to 4950
}

func TestHooksCanFreeWindowsAtClosing(t *testing.T) {
	key := mpi.NewKey(nil, (*mpi.Window[int]).Free)
	require.NoError(t, mpi.Run(2, func(c *mpi.Comm) error {
		w, err := mpi.AllocWindow[int](c, 1)
		return errors.Join(err, key.Set(c, w))
	}))
}

func TestQueuesCanUseWindowsWhileClosing(t *testing.T) {
	mpitest.Job{Ranks: 1, Only: mpitest.Plain}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		w, err := mpi.AllocWindow[byte](c, 1)
		require.NoError(t, err)
		closing := make(chan struct{})
		require.NoError(t, mpi.NewKey(nil, func(int) error { close(closing); return nil }).Set(c, 0))
		require.NoError(t, newStream(t, c).Enqueue(func() error {
			<-closing
			time.Sleep(5 * time.Millisecond)
			return mpi.Put(w, []byte{1}, 0, 0)
		}))
	})
}

// A handler that blocks keeps a command waiting until its target has closed.
func TestClosingEndsAccessToAWindow(t *testing.T) {
	const blocker, last = 0, 1
	memory, resume, drained := make([]float32, 1), make(chan struct{}), make(chan progress.Event)
	err := mpi.Run(2, func(c *mpi.Comm) error {
		w, err := mpi.ExposeWindow(c, memory[:c.Rank()])
		ch := c.Channel()
		err = errors.Join(err, ch.Handle(blocker, progress.Handler(func(progress.Event) { <-resume })), ch.Handle(last, progress.Chan(drained)))
		if err = errors.Join(err, c.Barrier()); err != nil || c.Rank() == 1 {
			return errors.Join(err, errOf(mpi.Recv[byte](c, nil, 0, 0)))
		}
		post := func(handler int) error {
			_, err := ch.PostActive(nil, progress.Target{Rank: 1, Handler: handler}, progress.PostOptions{Queue: true})
			return err
		}
		return errors.Join(post(blocker), mpi.Accumulate(w, []float32{1}, 1, 0, mpi.AtomicSum), post(last), mpi.Send[byte](c, nil, 1, 0))
	}, mpi.WithDevices(1))
	require.ErrorIs(t, err, mpi.ErrClosed, "the flush of the rank that closes")
	close(resume)
	<-drained
	require.Zero(t, memory[0])
}
