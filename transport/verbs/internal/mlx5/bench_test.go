//go:build linux

package mlx5

import (
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// selfConnected returns a's queues, and a queue pair that leads to itself.
func selfConnected(t testing.TB, a provider.Adapter, completions, depth, inline int) (provider.Queues, provider.QP) {
	t.Cleanup(func() { assert.NoError(t, a.Close()) })
	q, err := a.NewQueues(completions, 3)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, q.Close()) })
	qp, err := q.NewQP(0, depth, inline)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, qp.Close()) })
	require.NoError(t, provider.Connect(qp, provider.Connection{Route: provider.Route{Port: 1, LID: mlx5test.LID}, MTU: 5, RemoteQP: qp.Number()}))
	return q, qp
}

// A rig is the provider with nothing behind its doorbells. The test plants completions.
type rig struct {
	node    *mlx5test.Node
	queues  provider.Queues
	qp      provider.QP
	sent    uint32
	request provider.Request
	payload [8]byte
	batch   [32]provider.Completion
}

const rigCompletions = 255

func newRig(t testing.TB) *rig {
	r := &rig{node: mlx5test.New(t, mlx5test.Options{Manual: true, Record: true}).NewNode()}
	a, err := Open(r.node, 1, func(provider.Event) {})
	require.NoError(t, err)
	r.queues, r.qp = selfConnected(t, a, rigCompletions, 128, 216)
	return r
}

// postAndPoll sends 8 bytes, plants the completion and polls it, count times.
func (r *rig) postAndPoll(t testing.TB, count int) {
	entries, tail := r.queues.(*queues).completions.entries, uint64(opSend<<24|r.qp.Number())<<32
	logSize := bits.Len(rigCompletions)
	r.request = provider.Request{Op: provider.Send, Flags: provider.Signal}
	for ; count > 0; count, r.sent = count-1, r.sent+1 {
		r.request.ID = uint64(r.sent)
		r.qp.PushInline(&r.request, r.payload[:], nil)
		if r.qp.Ring() != nil {
			t.Fatal("the doorbell fails")
		}
		bigEndian.PutUint64(entries[r.sent&rigCompletions][atQP:], tail|uint64(r.sent&0xffff)<<16|uint64(r.sent>>logSize&1))
		if n, _ := r.queues.Poll(r.batch[:]); n != 1 || r.batch[0].ID != uint64(r.sent) {
			t.Fatalf("send %d gives %v", r.sent, r.batch[:n])
		}
	}
}

// BenchmarkPostAndPoll times the provider and libmlx5, called from C, in turns.
// The library runs with its locks, and without them.
func BenchmarkPostAndPoll(b *testing.B) {
	const turn = 100_000
	dir := buildStock(b)
	for name, env := range map[string][]string{"locks": nil, "single-threaded": {"MLX5_SINGLE_THREADED=1"}} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			c := startChild(b, dir, mlx5test.New(b, mlx5test.Options{Manual: true}), slices.Concat(likeOurs, env), nil)
			_, qp := selfConnected(b, openStock(c), rigCompletions, 128, 216)
			cqs, _, _ := c.device.Rings()
			var ours, theirs, ratios []float64
			for b.Loop() {
				start := time.Now()
				r.postAndPoll(b, turn)
				our := float64(time.Since(start)) / turn
				their := float64(c.ask("bench", qp.(*stockQP).handle, cqs[0].At, uint64(bits.Len(rigCompletions)), turn)[0]) / turn
				ours, theirs, ratios = append(ours, our), append(theirs, their), append(ratios, our/their)
			}
			for unit, samples := range map[string][]float64{"ns/op": ours, "libmlx5-ns/op": theirs, "ratio": ratios} {
				slices.Sort(samples)
				b.ReportMetric(samples[len(samples)/2], unit)
			}
		})
	}
}
