package proc

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANewGoroutineIsRunnable(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	stop := make(chan struct{})
	defer close(stop)
	go func() { // It stays so, should this one be preempted.
		for {
			select {
			case <-stop:
				return
			default:
				runtime.Gosched()
			}
		}
	}()
	assert.True(t, OthersRunnable())
}
