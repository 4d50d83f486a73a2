//go:build linux

package verbs

import (
	"sync"
	"testing"

	"github.com/gompi/gompi/transport"
)

// A player counts messages, on a goroutine of its own.
type player struct {
	*node
	received int
}

func (p *player) Received(int, transport.Header, []byte) { p.received++ }

// play sends n messages of 8 bytes, each lead ahead of those that it receives.
func (p *player) play(n, lead int) {
	payload := make([]byte, 8)
	p.received = 0
	for sent := 0; (sent < n || p.received < n) && p.down == nil; {
		if sent < min(n, p.received+lead) && p.Send(1-p.self, transport.Header{}, payload, false) != transport.Retry {
			sent++
		}
		p.Poll(p)
	}
}

// BenchmarkLatency does the work of perftest's ib_send_lat.
func BenchmarkLatency(b *testing.B) {
	near, far := startPair(b)
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	wg.Go(func() { (&player{node: far}).play(b.N, 0) })
	(&player{node: near}).play(b.N, 1)
	wg.Wait()
	b.StopTimer()
	if near.down != nil || far.down != nil {
		b.Fatal(near.down, far.down)
	}
	b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(2*b.N), "us/trip")
}
