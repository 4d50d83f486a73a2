package mpi_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// alone runs body as a job of one rank, on the test's goroutine.
func alone(t *testing.T, body func(c *mpi.Comm)) {
	env, err := mpi.Init(mpi.WithTransports("tcp"))
	require.NoError(t, err)
	defer func() { require.NoError(t, env.Close()) }()
	body(env.World())
}

func TestAttributesActAsAMap(t *testing.T) {
	alone(t, func(c *mpi.Comm) {
		keys, model := make([]*mpi.Key[int], 300), map[int]int{}
		for i := range keys {
			keys[i] = mpi.NewKey[int](nil, nil)
		}
		steady := mpi.NewKey[error](nil, nil)
		require.NoError(t, steady.Set(c, nil))
		var readers sync.WaitGroup
		readers.Go(func() {
			for range 5000 {
				_, ok := steady.Get(c.WithContext(t.Context()))
				assert.True(t, ok)
			}
		})
		r := rand.New(rand.NewPCG(mpitest.Seed(), 0))
		for step := range 3000 {
			if i := r.IntN(len(keys)); r.IntN(3) == 0 {
				require.NoError(t, keys[i].Delete(c))
				delete(model, i)
			} else {
				require.NoError(t, keys[i].Set(c, step))
				model[i] = step
			}
			i := r.IntN(len(keys))
			got, ok := keys[i].Get(c)
			want, present := model[i]
			require.True(t, got == want && ok == present, "step %d", step)
		}
		readers.Wait()
		require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = steady.Get(c) }))
		for _, h := range []mpi.Holder{nil, (*mpi.Comm)(nil), new(mpi.Comm)} {
			require.ErrorIs(t, steady.Set(h, nil), mpi.ErrArgument)
			_, ok := steady.Get(h)
			require.False(t, ok)
		}
	})
}

// A diary records the hooks of its keys. Those of the value "bad" fail.
type diary []string

var errHook = errors.New("the hook failed")

func (d *diary) note(event, v string) error {
	if *d = append(*d, event+" "+v); v == "bad" {
		return errHook
	}
	return nil
}

func (d *diary) key() *mpi.Key[string] {
	return mpi.NewKey(func(v string) (string, error) { return v + "'", d.note("copy", v) },
		func(v string) error { return d.note("delete", v) })
}

func (d *diary) require(t require.TestingT, want ...string) {
	require.Equal(t, want, []string(*d))
	*d = nil
}

func TestAttributeHooks(t *testing.T) {
	var d diary
	alone(t, func(c *mpi.Comm) {
		first, second, private := d.key(), d.key(), mpi.NewKey[int](nil, nil)
		require.NoError(t, errors.Join(second.Set(c, "old"), first.Set(c, "a"), second.Set(c, "b"), private.Set(c, 1)))
		d.require(t, "delete old")
		for _, duplicate := range []func() (*mpi.Comm, error){
			c.Dup, func() (dup *mpi.Comm, err error) { _, err = c.Idup(&dup).Wait(); return dup, err },
		} {
			dup, err := duplicate()
			require.NoError(t, err)
			_, inherited := private.Get(dup)
			require.False(t, inherited)
			require.NoError(t, dup.Free())
			d.require(t, "copy a", "copy b", "delete b'", "delete a'")
			require.ErrorIs(t, first.Set(dup, "late"), mpi.ErrArgument)

			require.NoError(t, second.Set(c, "bad"))
			require.ErrorIs(t, errOf(duplicate()), errHook)
			require.ErrorIs(t, second.Set(c, "b"), errHook)
			d.require(t, "delete b", "copy a", "copy bad", "delete a'", "delete bad")
		}
		part, err := c.Split(0, 0)
		require.NoError(t, err)
		require.NoError(t, errors.Join(first.Set(part, "c"), second.Set(part, "bad"), first.Set(c.Self(), "self")))
		require.ErrorIs(t, part.Free(), errHook)
		d.require(t, "delete bad", "delete c")
	})
	d.require(t, "delete self", "delete b", "delete a")
}

func TestHookFailuresEndNoJobSilently(t *testing.T) {
	var d diary
	require.ErrorIs(t, mpi.Run(1, func(c *mpi.Comm) error { return d.key().Set(c, "bad") }), errHook)
	panics := mpi.NewKey(nil, func(int) error { panic("in a hook") })
	require.ErrorContains(t, mpi.Run(2, func(c *mpi.Comm) error { return panics.Set(c, 0) }), "in a hook")

	// A rank that did get its duplicate does not wait on it for ever.
	require.NoError(t, mpi.Run(2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			assert.NoError(t, mpi.NewKey(func(int) (int, error) { return 0, errHook }, nil).Set(c, 0))
		}
		dup, err := c.Dup()
		if err == nil {
			err = dup.Barrier()
		}
		assert.Error(t, err)
		return nil
	}))
}

// A library keeps a private duplicate on each communicator that it is given.
func ExampleKey() {
	key := mpi.NewKey(nil, (*mpi.Comm).Free)
	private := func(c *mpi.Comm) (*mpi.Comm, error) {
		if dup, ok := key.Get(c); ok {
			return dup, nil
		}
		dup, err := c.Dup()
		if err != nil {
			return nil, err
		}
		return dup, key.Set(c, dup)
	}
	_ = mpi.Run(1, func(world *mpi.Comm) error {
		first, _ := private(world)
		second, err := private(world)
		fmt.Println(first == second, first == world)
		return err
	})
	// Output: true false
}

func TestRequestsKnowTheirOrigin(t *testing.T) {
	alone(t, func(world *mpi.Comm) {
		var dup *mpi.Comm
		c, buf := world.WithContext(t.Context()), make([]int, 3)
		requests := []mpi.Request{
			mpi.Irecv(c, buf[1:2], 0, 0), mpi.Isend(c, []int{1}, 0, 0), mpi.IrecvLayout(c, mpi.Strided(buf, 2, 1, 2), 0, 1),
			mpi.Isend(c, []int{1, 2}, 0, 1), c.Ibarrier(), c.Idup(&dup), mpi.Isend(c, []string{""}, 0, 0),
		}
		for i, want := range []string{"Recv", "Send", "Recv", "Send", "Barrier", "Dup", "Send"} {
			comm, op := requests[i].Origin()
			require.Same(t, c, comm)
			require.Equal(t, want, op)
		}
		require.ErrorIs(t, mpi.WaitAll(requests...), mpi.ErrType)
		for _, r := range append(requests, mpi.Request{}) {
			comm, op := r.Origin()
			require.True(t, comm == nil && op == "")
		}
	})
}

func TestAttributesOfRequests(t *testing.T) {
	alone(t, func(c *mpi.Comm) {
		var d diary
		key := d.key()
		continued := func(o mpi.ContinuationOptions) func(mpi.Request) error {
			return func(r mpi.Request) error {
				group, err := c.NewContinuations(o)
				require.NoError(t, err)
				group.Attach(nil, r)
				return group.Wait()
			}
		}
		for _, consume := range []func(mpi.Request) error{
			func(r mpi.Request) error { return errOf(r.Wait()) },
			func(r mpi.Request) error { return mpi.WaitAll(r) },
			continued(mpi.ContinuationOptions{}), continued(mpi.ContinuationOptions{PollOnly: true}),
		} {
			// The receive is pending when it gets its attribute, and the send complete.
			receive := mpi.Irecv(c, []byte{0}, 0, 0)
			require.NoError(t, key.Set(receive, "bad"))
			sent := make(chan mpi.Request)
			go func() { sent <- mpi.Isend(c, []byte{1}, 0, 0) }()
			got, _ := key.Get(receive)
			require.Equal(t, "bad", got)
			require.ErrorIs(t, consume(receive), errHook)
			send := <-sent
			require.NoError(t, errors.Join(key.Set(send, "sent"), consume(send)))
			d.require(t, "delete bad", "delete sent")
			require.ErrorIs(t, key.Set(send, "late"), mpi.ErrConsumed)

			// The next use of the same memory has none.
			next := mpi.Isend(c, []byte{}, mpi.ProcNull, 0)
			_, ok := key.Get(next)
			require.False(t, ok)
			require.NoError(t, consume(next))
		}
	})
}
