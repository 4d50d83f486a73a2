//go:build linux

package verbs

import (
	"errors"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/transporttest"
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func conform(t *testing.T, opener func(*testing.T) openFunc) {
	transporttest.Run(t, func(t *testing.T) transport.Backend {
		if racesync.Enabled && testProvider == Ibverbs && path.Base(t.Name()) == "NoAllocation" {
			t.Skip("the race detector makes the pools behind each C call drop their items")
		}
		return backendOver(t, opener(t))
	})
}

func TestConformance(t *testing.T) {
	conform(t, func(*testing.T) openFunc { return testOpen })
}

// Soft-RoCE enlarges its queues and ignores its own limits. Here it stands
// behind an adapter with tight limits that forgives nothing.
func TestConformanceWithinLimits(t *testing.T) {
	conform(t, func(t *testing.T) openFunc { return strictly(t, testOpen) })
}

func strictly(t *testing.T, open openFunc) openFunc {
	return func(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
		a, err := open(p, notify)
		if err != nil {
			return nil, err
		}
		return &strictAdapter{a, t}, nil
	}
}

const strictInline = 60

type strictAdapter struct {
	provider.Adapter
	t *testing.T
}

func (a *strictAdapter) Attributes() provider.Attributes {
	limits := a.Adapter.Attributes()
	limits.MaxDepth, limits.MaxReceives, limits.MaxCompletions = 12, 90, 170
	limits.MaxReadsOut, limits.MaxReadsIn, limits.MaxMessage = 2, 1, 20_000
	return limits
}

func (a *strictAdapter) NewQueues(completions, receives int) (provider.Queues, error) {
	limits := a.Attributes()
	if completions > limits.MaxCompletions || receives > limits.MaxReceives {
		return nil, unix.EINVAL
	}
	q, err := a.Adapter.NewQueues(completions, receives)
	return &strictQueues{Queues: q, t: a.t, limits: limits, completions: completions, receives: receives, qps: map[uint32]*strictQP{}}, err
}

type strictQueues struct {
	provider.Queues
	t                     *testing.T
	limits                provider.Attributes
	completions, receives int // Room that is left, counting all that could complete.

	mu  sync.Mutex
	qps map[uint32]*strictQP
}

func (q *strictQueues) check(ok bool, rule string) {
	if !ok {
		assert.Fail(q.t, rule)
	}
}

func (q *strictQueues) expectCompletion() {
	q.completions--
	q.check(q.completions >= 0, "the completion queue could overflow")
}

func (q *strictQueues) Receive(id uint64, buf provider.Segment) error {
	q.receives--
	q.check(q.receives >= 0, "the receive queue overflows")
	q.expectCompletion()
	return q.Queues.Receive(id, buf)
}

func (q *strictQueues) Poll(into []provider.Completion) (int, error) {
	n, err := q.Queues.Poll(into)
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range into[:n] {
		if c.ID&requestBit == 0 {
			q.receives++
			q.completions++
		} else if qp := q.qps[c.QP]; int32(uint32(c.ID)+1-qp.retired) > 0 {
			q.completions += int(uint32(c.ID) + 1 - qp.retired)
			qp.retired = uint32(c.ID) + 1
		}
	}
	return n, err
}

func (q *strictQueues) NewQP(tag uint32, depth, inline int) (provider.QP, error) {
	if depth > q.limits.MaxDepth || inline > strictInline {
		return nil, unix.EINVAL
	}
	inner, err := q.Queues.NewQP(tag, depth, inline)
	if err != nil {
		return nil, err
	}
	qp := &strictQP{QP: inner, queues: q, depth: depth, inline: inline}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.qps[qp.Number()] = qp
	return qp, nil
}

type strictQP struct {
	provider.QP
	queues          *strictQueues
	depth, inline   int
	pushed, retired uint32
}

func (q *strictQP) Modify(t *provider.Transition) error {
	// The peer is such an adapter too, so its limit as a target is the same.
	if limit := q.queues.limits.MaxReadsIn; int(t.ReadsIn) > limit || int(t.ReadsOut) > limit {
		return errors.New("too many reads under way")
	}
	return q.QP.Modify(t)
}

func (q *strictQP) count() {
	q.pushed++
	q.queues.check(int(q.pushed-q.retired) <= q.depth, "the send queue overflows")
	q.queues.expectCompletion()
}

func (q *strictQP) Push(r *provider.Request) {
	q.count()
	q.queues.check(r.Local.Length <= q.queues.limits.MaxMessage, "a request is too long")
	q.QP.Push(r)
}

func (q *strictQP) PushInline(r *provider.Request, head, body []byte) {
	q.count()
	q.queues.check(len(head)+len(body) <= q.inline, "too many bytes are inline")
	q.QP.PushInline(r, head, body)
}
