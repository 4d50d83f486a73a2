package progress

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRate has each core drive both ends of its own channel between two
// ranks. Run it with -cpu 1,2 to compare a device per core with one for all.
func BenchmarkRate(b *testing.B) {
	for _, name := range []string{"replicated", "single"} {
		b.Run(name, func(b *testing.B) {
			devices := 1
			if name == "replicated" {
				devices = runtime.GOMAXPROCS(0)
			}
			engines := newJob(b, 2, sharedMemory(b), WithDevices(devices))
			streams := make([]*stream, runtime.GOMAXPROCS(0))
			for i := range streams {
				streams[i] = &stream{from: everyone(engines[0], i), to: everyone(engines[1], i)}
				require.NoError(b, streams[i].window()) // It connects.
			}
			var cores atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for s := streams[cores.Add(1)-1]; pb.Next(); {
					if err := s.window(); err != nil {
						b.Error(err)
					}
				}
			})
			b.ReportMetric(float64(b.N)*windowSize/b.Elapsed().Seconds()/1e6, "Mmsg/s")
		})
	}
}

const windowSize = 64

// A stream carries windows of 8-byte messages.
type stream struct {
	from, to        *Channel
	in, out         [windowSize][8]byte
	receives, sends [windowSize]Request
	_               [128]byte // Keeps the next core's stream off these cache lines.
}

func (s *stream) window() error {
	for i := range windowSize {
		s.receives[i] = s.to.Irecv(s.in[i][:], raw, 0, 0)
	}
	for i := range windowSize {
		s.sends[i] = s.from.Isend(s.out[i][:], raw, 1, 0, Standard)
	}
	return errors.Join(WaitAll(s.sends[:]), WaitAll(s.receives[:]))
}
