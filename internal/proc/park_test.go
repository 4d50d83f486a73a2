package proc

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/internal/spin"
)

// Goroutines take turns in a ring, while collections shrink their stacks.
func TestBerthsLoseNoWakeUp(t *testing.T) {
	const players, laps = 5, 2000
	var (
		lock   spin.Lock
		berths [players]Berth
		turn   int
		wg     sync.WaitGroup
	)
	for me := range players {
		wg.Go(func() {
			for lap := range laps {
				if lock.Lock(); turn%players != me {
					berths[me].Park(&lock)
					lock.Lock()
				}
				assert.Equal(t, lap*players+me, turn)
				turn++
				if next := &berths[turn%players]; next.Taken() {
					next.Wake()
				}
				if lock.Unlock(); me == 0 && lap%500 == 0 {
					runtime.GC()
				}
			}
		})
	}
	wg.Wait()
	assert.Equal(t, players*laps, turn)
}
