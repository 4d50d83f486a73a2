package progress

import (
	"context"
	"math/rand/v2"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/hang"
	"github.com/gompi/gompi/internal/proc"
)

// goPromptly is Go for a caller whose earlier tasks were all waited for at once.
func goPromptly(c *Channel, f func()) Request {
	s := &c.engine.starter
	s.posted.Store(0)
	s.gain.Store(int64(mostGain))
	return c.Go(func() (Status, error) { f(); return Status{Count: 7}, nil }, nil)
}

func TestPromptWaiterRunsItsTask(t *testing.T) {
	c := everyone(newJob(t, 1)[0], 0)
	for within := false; !within; { // The background goroutine may come first.
		s, err := goPromptly(c, func() { within = calledBy("progress.Request.Wait") }).Wait()
		require.NoError(t, err)
		require.Equal(t, 7, s.Count)
	}
}

func calledBy(function string) bool {
	frames := runtime.CallersFrames(hang.Callers())
	for f, more := frames.Next(); more; f, more = frames.Next() {
		if path.Base(f.Function) == function {
			return true
		}
	}
	return false
}

func TestTaskRunsThoughNobodyCallsAgain(t *testing.T) {
	for _, mode := range []Mode{Background, Polling, Manual} {
		c := everyone(newJob(t, 1, WithProgress(mode))[0], 0)
		for range 5 {
			ran := make(chan struct{})
			goPromptly(c, func() { close(ran) })
			<-ran
		}
	}
}

func TestTaskRunsAfterTheJobHasFailed(t *testing.T) {
	c := everyone(newJob(t, 1)[0], 0)
	var ran sync.WaitGroup
	ran.Add(2)
	goPromptly(c, ran.Done)
	_ = c.engine.Abort(1, "enough")
	<-c.engine.stopped
	goPromptly(c, ran.Done)
	ran.Wait()
}

func TestPanicWithinWaitFailsTheJob(t *testing.T) {
	_, err := goPromptly(everyone(newJob(t, 1)[0], 0), func() { panic("boom") }).Wait()
	require.ErrorIs(t, err, ErrFailed)
	require.ErrorContains(t, err, "panic: boom")
}

func TestEachTaskRunsOnceHoweverItIsAwaited(t *testing.T) {
	const callers, tasks = 4, 500
	c := everyone(newJob(t, 1)[0], 0)
	waits := []func(Request){
		func(r Request) { _, _ = r.Wait() },
		func(r Request) { <-r.Done() },
		func(r Request) { _, _, _ = WaitAny([]Request{r}) },
		func(r Request) {
			for done := false; !done; runtime.Gosched() {
				done, _, _ = r.Test()
			}
		},
		func(r Request) {
			s := c.engine.NewSync(1)
			r.Notify(s, 0)
			_, _ = s.Wait(context.Background())
		},
	}
	var wg sync.WaitGroup
	var runs [callers][tasks]atomic.Int32
	for caller := range callers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(caller)))
			for i := range tasks {
				waits[random.IntN(len(waits))](goPromptly(c, func() { runs[caller][i].Add(1) }))
			}
		})
	}
	wg.Wait()
	for i := range callers * tasks {
		require.EqualValues(t, 1, runs[i/tasks][i%tasks].Load())
	}
}

func TestCallerThatComputesGetsGoroutinesAgain(t *testing.T) {
	var s starter
	s.gain.Store(int64(mostGain))
	s.posted.Store(int64(proc.Now() - mostGain))
	s.callerBack()
	require.Less(t, s.gain.Load(), int64(leastGain))
}
