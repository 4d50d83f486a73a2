package progress

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPromiseCompletesOnce(t *testing.T) {
	c := everyone(newJob(t, 1)[0], 0)
	r, p := c.Promise(nil)
	r.Cancel()
	done, _, _ := r.Test()
	require.False(t, done)
	want := Status{Source: 3, Tag: 4, Count: 5}
	go func() {
		p.Resolve(want, nil)
		p.Resolve(Status{}, errors.New("too late"))
	}()
	got, err := r.Wait()
	require.NoError(t, err)
	require.Equal(t, want, got)
	_, err = r.Wait()
	require.ErrorIs(t, err, ErrConsumed)
}

func TestPromiseHearsOfCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := everyone(newJob(t, 1)[0], 0).WithContext(ctx)
	cancelled := make(chan struct{})
	r, p := c.Promise(func() { close(cancelled) })
	cancel()
	r.Cancel()
	<-cancelled
	p.Resolve(Status{}, ctx.Err())
	_, err := r.Wait()
	require.ErrorIs(t, err, context.Canceled)
}

func TestGoReportsItsResultOrFailsTheJob(t *testing.T) {
	for cause, f := range map[string]func(){"panic: boom": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		c := everyone(newJob(t, 1)[0], 0)
		s, err := c.Go(func() (Status, error) { return Status{Count: 7}, nil }, nil).Wait()
		require.NoError(t, err)
		require.Equal(t, 7, s.Count)
		_, err = c.Go(func() (Status, error) { f(); return Status{}, nil }, nil).Wait()
		require.ErrorIs(t, err, ErrFailed)
		require.ErrorContains(t, err, cause)
	}
}
