package inproc_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
)

// A counter is a handler that counts messages.
type counter struct {
	received int
	_        [120]byte
}

func (c *counter) Received(int, transport.Header, []byte) { c.received++ }
func (c *counter) Finished(uint64, error)                 {}
func (c *counter) Down(int, error)                        {}

// BenchmarkMessage reports the time per 8-byte message between two goroutines
// that take turns to send a window of them.
func BenchmarkMessage(b *testing.B) {
	for name, window := range map[string]int{"PingPong": 1, "Window64": 64} {
		b.Run(name, func(b *testing.B) {
			devices := start(b, inproc.New(inproc.Faults{}), 2)
			idle := spin.Pause
			if runtime.GOMAXPROCS(0) == 1 {
				idle = runtime.Gosched
			}
			b.ReportAllocs()
			b.ResetTimer()
			var wg sync.WaitGroup
			for self, d := range devices {
				wg.Go(func() {
					c, payload := new(counter), make([]byte, 8)
					for turn := range b.N/window + 1 {
						if turn%2 == self {
							for range window {
								d.Send(1-self, transport.Header{}, payload, false)
							}
							continue
						}
						for c.received = 0; c.received < window; {
							if !d.Poll(c) {
								idle()
							}
						}
					}
				})
			}
			wg.Wait()
		})
	}
}
