package packetpool

import (
	"testing"

	"github.com/gompi/gompi/internal/spin"
)

// BenchmarkGetPut shows how the pool scales, under -cpu 1,2, beside one list
// under one lock.
func BenchmarkGetPut(b *testing.B) {
	c := Config{PacketSize: 8 << 10, Limit: 1024}
	b.Run("Pool", func(b *testing.B) {
		p := newPool(b, c)
		b.ReportAllocs()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				p.Put(p.Get())
			}
		})
	})
	b.Run("SingleLock", func(b *testing.B) {
		var (
			lock spin.Lock
			free list
		)
		for _, packet := range drain(newPool(b, c).Get) {
			free.push(packet)
		}
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				lock.Lock()
				packet := free.pop()
				lock.Unlock()
				lock.Lock()
				free.push(packet)
				lock.Unlock()
			}
		})
	})
}
