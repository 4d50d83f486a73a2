//go:build linux

package shm

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, func(*testing.T) transport.Backend { return Backend(Options{}) })
}

func pop(r *ring, s *slot) ([]byte, bool) {
	if s.size <= slotInline {
		return r.popInline(s), true
	}
	return r.popOutside(s)
}

// The ring lies in the Go heap here, where the race detector checks its order,
// and starts just short of where its cursors wrap.
func TestRingCarriesEverySizeInOrder(t *testing.T) {
	const count, dataSize = 20000, 16 << 10
	mem := make([]byte, ringHeadSize+dataSize)
	producer, consumer := newRing(mem), newRing(mem)
	start := cursor{1<<32 - 2*slotCount, 1<<32 - 2*dataSize}
	producer.at, producer.shared, consumer.at, consumer.shared = start, start, start, start
	producer.consumed.Store(uint64(start.slots) | uint64(start.bytes)<<32)

	payloads := func() func(i int) []byte {
		rng := rand.New(rand.NewPCG(1, 2))
		return func(i int) []byte {
			limit := []int{slotInline, 3 * line, dataSize / 4}[i/1000%3]
			return bytes.Repeat([]byte{byte(i)}, rng.IntN(limit+1))
		}
	}
	go func() {
		next := payloads()
		for i := range count {
			for p := next(i); !producer.push(transport.Header{A: uint64(i)}, p, slotInline); {
				runtime.Gosched()
			}
		}
	}()
	next := payloads()
	for i := range count {
		for consumer.front() == nil {
			runtime.Gosched()
		}
		s := consumer.front()
		got, ok := pop(&consumer, s)
		require.True(t, ok && s.header.A == uint64(i) && bytes.Equal(got, next(i)), "message %d", i)
		consumer.judge(time.Duration(i/500%2) * time.Second) // Both routes in turn.
		if consumer.releaseDue() {
			consumer.release()
		}
	}
}

func FuzzRingChecksSizes(f *testing.F) {
	for _, size := range []uint32{0, slotInline + 1, outside, outside | 1024, outside | 1025, 1<<32 - 1} {
		f.Add(size, uint32(4032))
	}
	f.Fuzz(func(t *testing.T, size, position uint32) {
		r := newRing(make([]byte, ringHeadSize+4096))
		r.at.bytes = position &^ (line - 1)
		payload, ok := pop(&r, &slot{size: size})
		assert.Equal(t, size <= slotInline || size >= outside && size&^(outside|timed) <= 1024, ok)
		if ok {
			assert.Len(t, payload, int(size&^(outside|timed)))
		}
	})
}
