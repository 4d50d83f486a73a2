package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/transport/inproc"
)

var errPlanned = errors.New("as planned")

// assertJobFailed checks that a call failed because of the given rank's failure.
func assertJobFailed(t *testing.T, err error, rank int, call string) {
	if p, ok := errors.AsType[*mpi.PeerError](err); assert.True(t, ok, "%s: %v", call, err) {
		assert.ErrorIs(t, err, mpi.ErrFailed, call)
		assert.Equal(t, rank, p.Peer, "%s: %v", call, err)
	}
}

// blockUntilFailure makes every kind of call that waits for culprit, all at once.
func blockUntilFailure(t *testing.T, c *mpi.Comm, culprit int, started func()) error {
	calls := blockingCalls(culprit)
	calls["Barrier"] = (*mpi.Comm).Barrier
	calls["AnySource"] = func(c *mpi.Comm) error { return errOf(mpi.Recv[byte](c, nil, mpi.AnySource, 3)) }
	calls["Context"] = func(c *mpi.Comm) error {
		ctx := c.WithContext(t.Context()).Context()
		<-ctx.Done()
		return context.Cause(ctx)
	}
	var wg sync.WaitGroup
	for name, call := range calls {
		wg.Go(func() { assertJobFailed(t, call(c), culprit, name) })
	}
	runtime.Gosched()
	started()
	wg.Wait()
	assertUnusable(t, c, mpi.ErrFailed, "rank")
	assertUnusable(t, c.Self(), mpi.ErrFailed, "rank")
	return errors.New("a consequence")
}

func TestRunReportsTheFirstCause(t *testing.T) {
	const culprit = 2
	for _, tc := range []struct {
		name, text string
		is         error
		fail       func(*mpi.Comm) error
	}{
		{"error", "as planned", errPlanned, func(*mpi.Comm) error { return errPlanned }},
		{"panic", "run_test.go", errPlanned, func(*mpi.Comm) error { panic(errPlanned) }},
		{"Goexit", "Goexit", nil, func(*mpi.Comm) error { runtime.Goexit(); return nil }},
		{"Abort", "code 7", mpi.ErrFailed, func(c *mpi.Comm) error { return c.Abort(7) }},
		{"Abort ignored", "code 0", mpi.ErrFailed, func(c *mpi.Comm) error { _ = c.Self().Abort(0); return nil }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
				started := make(chan struct{})
				err := mpi.Run(3, func(c *mpi.Comm) error {
					if c.Rank() != culprit {
						return blockUntilFailure(t, c, culprit, func() { started <- struct{}{} })
					}
					<-started
					<-started
					return tc.fail(c)
				}, options()...)
				require.ErrorContains(t, err, "rank 2")
				require.ErrorContains(t, err, tc.text)
				require.NotContains(t, err.Error(), "a consequence")
				if tc.is != nil {
					require.ErrorIs(t, err, tc.is)
				}
			})
		})
	}
}

// Whenever the job fails, a buffer is its owner's once its request has completed.
func TestFailureInMidTransfer(t *testing.T) {
	const size = 2 << 20
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		bufs := [2][]byte{make([]byte, size), make([]byte, size)}
		for trial := range scale(4, 200) {
			err := mpi.Run(2, func(c *mpi.Comm) error {
				buf, random := bufs[c.Rank()], rand.New(rand.NewPCG(mpitest.Seed(), uint64(trial)))
				defer clear(buf)
				mpitest.Fill(buf, trial)
				post := []func(*mpi.Comm, []byte, int, int) mpi.Request{mpi.Isend[byte], mpi.Irecv[byte]}[c.Rank()]
				for i := 0; ; i++ {
					r := post(c, buf, 1-c.Rank(), 0)
					if i == 1 && c.Rank() == trial%2 {
						dawdle(random)
						_ = c.Abort(1) // The requests report it.
					}
					if _, err := r.Wait(); err != nil {
						assertJobFailed(t, err, trial%2, "Wait")
						return nil
					}
				}
			}, options()...)
			assertJobFailed(t, err, trial%2, "Run")
			require.Equal(t, 2*size, zeros(bufs[0])+zeros(bufs[1]), "a buffer was written after its failure")
		}
	})
}

func TestLostConnectionFailsTheJob(t *testing.T) {
	fabric := inproc.New(inproc.Faults{})
	mpitest.Guard(t, func() {
		err := mpi.Run(3, func(c *mpi.Comm) error {
			if err := c.Barrier(); err != nil {
				return err
			}
			var err error
			if c.Rank() == 1 {
				fabric.Drop(1)
				err = mpi.Send(c, make([]byte, rendezvous), 0, 0)
			} else {
				err = errOf(mpi.Recv[byte](c, nil, mpi.AnySource, 0))
			}
			assert.ErrorIs(t, err, mpi.ErrFailed)
			return err
		}, mpi.WithBackend(fabric.Backend()), mpi.WithDevices(1))
		require.ErrorIs(t, err, mpi.ErrFailed)
		require.ErrorContains(t, err, "rank 1")
		require.ErrorContains(t, err, "dropped")
	})
}

func TestCloseDeferredPastAPanicFailsTheJob(t *testing.T) {
	mpitest.Guard(t, func() {
		env, err := mpi.Init()
		require.NoError(t, err)
		require.PanicsWithValue(t, "as planned", func() {
			defer func() { err = env.Close() }()
			panic("as planned")
		})
		require.ErrorIs(t, err, mpi.ErrFailed)
	})
}

func TestJobsInOneProcessAreIndependent(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		var wg sync.WaitGroup
		for job := range 4 {
			wg.Go(func() {
				err := mpi.Run(2, func(c *mpi.Comm) error {
					for i := range 20 {
						if job == 0 && i == 5 {
							return errPlanned
						}
						sum, err := mpi.AllreduceOne(c, job, mpi.Sum)
						if err != nil {
							return err
						}
						assert.Equal(t, 2*job, sum)
					}
					return nil
				}, options()...)
				assert.Equal(t, job == 0, err != nil, "job %d: %v", job, err)
			})
		}
		wg.Wait()
	})
}
