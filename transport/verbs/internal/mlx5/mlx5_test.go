//go:build linux

package mlx5

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

func TestDataPathNeitherAllocatesNorAsksTheKernel(t *testing.T) {
	r := newRig(t)
	r.node.Commands()
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		r.postAndPoll(t, 1000)
		if r.queues.Arm() != nil || r.queues.Receive(0, provider.Segment{}) != nil {
			t.Fail()
		}
	}))
	assert.Empty(t, r.node.Commands())
}

// The records hold 24 bits of the count, and the owner bit follows all 32.
func TestCountOfCompletionsWraps(t *testing.T) {
	for _, start := range []uint32{1<<24 - 2*(rigCompletions+1), 1<<32 - 2*(rigCompletions+1)} {
		r := newRig(t)
		r.sent, r.queues.(*queues).consumed, r.qp.(*qp).next = start, start, uint16(start)
		r.postAndPoll(t, 4*(rigCompletions+1)+5)
		require.NoError(t, r.queues.Arm())
		cqs, _, _ := r.node.Rings()
		assert.Equal(t, []byte{0, 0, 2, 5, 0, 0, 2, 5}, cqs[0].Record)
	}
}

// The model reads a request as late as it can, and so notices one that is overwritten.
func TestRingHoldsItsDepth(t *testing.T) {
	for _, inline := range []int{0, 44, 45, 216, 492} {
		for _, depth := range []int{1, 3, 8, 128} {
			node := mlx5test.New(t, mlx5test.Options{Manual: true}).NewNode()
			a, err := node.Open(Open, func(provider.Event) {})
			require.NoError(t, err)
			q, qp := selfConnected(t, a, depth, depth, inline)
			node.FailNext(0x15) // So that each request completes, and needs no receive.
			for range 3 {
				for id := range uint64(depth) {
					qp.PushInline(&provider.Request{ID: id, Op: provider.Send}, nil, make([]byte, inline))
					require.NoError(t, qp.Ring())
				}
				node.Work(depth)
				got := make([]provider.Completion, depth+1)
				n, err := q.Poll(got)
				require.NoError(t, err)
				require.Equal(t, depth, n)
				for id, c := range got[:n] {
					require.EqualValues(t, id, c.ID)
				}
			}
		}
	}
}

func TestCompletionsOutliveTheirQueuePair(t *testing.T) {
	node := mlx5test.New(t, mlx5test.Options{Manual: true}).NewNode()
	a, err := node.Open(Open, func(provider.Event) {})
	require.NoError(t, err)
	q, _ := selfConnected(t, a, 8, 8, 0)
	var want []provider.Completion
	for id := range uint64(3) {
		qp, err := q.NewQP(0, 8, 0)
		require.NoError(t, err)
		require.NoError(t, provider.Connect(qp, provider.Connection{Route: provider.Route{Port: 1}, MTU: 5}))
		qp.Push(&provider.Request{ID: id, Op: provider.Write})
		require.NoError(t, qp.Ring())
		node.Work(1)
		want = append(want, provider.Completion{ID: id, Status: provider.RetryExceeded, QP: qp.Number()})
		require.NoError(t, qp.Close())
	}
	got := make([]provider.Completion, 8)
	n, err := q.Poll(got)
	require.NoError(t, err)
	assert.Equal(t, want, got[:n])
}

func TestStrangeCompletionIsAnError(t *testing.T) {
	for name, spoil := range map[string]func(*completion){
		"an unknown kind":       func(c *completion) { c[atOwner] = 5 << kindShift },
		"a payload inside":      func(c *completion) { c[atOwner] = kindReceive<<kindShift | 0x04 },
		"compressed":            func(c *completion) { c[atOwner] = formatMask },
		"an unknown queue pair": func(c *completion) { c[atUserIndex+3] = 1 },
		"an unknown receive":    func(c *completion) { c[atOwner], c[atCounter+1] = kindReceive<<kindShift, 4 },
	} {
		r := newRig(t)
		entries := r.queues.(*queues).completions.entries
		entries[0], entries[1] = completion{}, completion{}
		spoil(&entries[1])
		n, err := r.queues.Poll(r.batch[:])
		assert.Equal(t, 1, n, name)
		assert.ErrorContains(t, err, "does not know", name)
	}
}

func TestSizesBeyondTheAdapterAreRefused(t *testing.T) {
	r := newRig(t)
	for _, size := range [][2]int{{0, 0}, {1, -1}, {1, 493}, {1<<15 + 1, 0}, {1<<13 + 1, 216}} {
		_, err := r.queues.NewQP(0, size[0], size[1])
		assert.ErrorIs(t, err, unix.EINVAL, "depth and inline %v", size)
	}
	for _, size := range [][2]int{{0, 1}, {1, 0}, {1 << 22, 1}, {1, 1 << 15}} {
		_, err := r.queues.(*queues).adapter.NewQueues(size[0], size[1])
		assert.ErrorIs(t, err, unix.EINVAL, "completions and receives %v", size)
	}
	for range 3 {
		require.NoError(t, r.queues.Receive(0, provider.Segment{}))
	}
	assert.ErrorIs(t, r.queues.Receive(0, provider.Segment{}), errReceivesFull)
}

func TestOtherDevicesAreRefused(t *testing.T) {
	_, err := Open(mlx5test.New(t, mlx5test.Options{OldCompletions: true}).NewNode(), 1, nil)
	assert.ErrorContains(t, err, "ConnectX-4 or later")

	path := filepath.Join(t.TempDir(), "uverbs0")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	node, err := uverbs.OpenNode(path)
	require.NoError(t, err)
	_, err = Open(node, 1, nil)
	assert.ErrorContains(t, err, "create context")
}
