//go:build linux

package mlx5

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/loopback"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// The model is only worth something if the vendor's code works on it.
func TestStockLibraryRunsOnTheModel(t *testing.T) {
	dir := buildStock(t)
	require.NoError(t, loopback.Run(func(notify provider.Notify) (provider.Adapter, error) {
		c := startChild(t, dir, mlx5test.New(t, mlx5test.Options{}), likeOurs, notify)
		return c.device.Watch(openStock(c)), nil
	}, provider.Route{Port: 1}, time.Minute))
}

// stock is libmlx5, in a child, as a provider with one set of queues.
type stock struct {
	*child
	attributes provider.Attributes
}

func openStock(c *child) stock {
	n := c.ask("start")
	return stock{c, provider.Attributes{
		MaxPairs: int(n[0]), MaxDepth: int(n[1]), MaxCompletions: int(n[2]), MaxReceives: int(n[3]),
		MaxReadsOut: int(n[4]), MaxReadsIn: int(n[5]), Atomics: provider.Atomicity(n[6]),
		MaxRegion: n[7], MaxMessage: uint32(n[8]), LID: uint16(n[9]), MTU: provider.MTU(n[10]),
	}}
}

func (s stock) Attributes() provider.Attributes { return s.attributes }

func (s stock) Register(addr, size uint64, access provider.Access) (provider.Region, error) {
	n := s.ask("reg", addr, size, uint64(access))
	return provider.Region{Handle: n[0], LocalKey: uint32(n[1]), RemoteKey: uint32(n[2])}, nil
}

func (s stock) Deregister(r provider.Region) error { return s.do("dereg", r.Handle) }

func (s stock) NewQueues(completions, receives int) (provider.Queues, error) {
	s.ask("queues", uint64(completions), uint64(receives))
	return stockQueues{s.child}, nil
}

func (s stock) Close() error {
	defer s.device.Detach()
	return s.do("stop")
}

type stockQueues struct{ *child }

func (q stockQueues) Receive(id uint64, buf provider.Segment) error {
	q.tell("receive", id, buf.Addr, uint64(buf.Length), uint64(buf.Lkey))
	return nil
}

func (q stockQueues) Poll(into []provider.Completion) (int, error) {
	got := into[:0]
	for n := range slices.Chunk(q.ask("poll_cq", uint64(len(into))), 5) {
		got = append(got, provider.Completion{ID: n[0], Status: provider.Status(n[1]), QP: uint32(n[2]), Length: uint32(n[3]), Immediate: uint32(n[4])})
	}
	return len(got), nil
}

func (q stockQueues) Arm() error   { return q.do("arm") }
func (q stockQueues) Close() error { return q.do("unqueues") }

func (q stockQueues) NewQP(_ uint32, depth, inline int) (provider.QP, error) {
	n := q.ask("pair", uint64(depth), uint64(inline))
	return &stockQP{child: q.child, handle: n[0], number: uint32(n[1])}, nil
}

type stockQP struct {
	*child
	handle uint64
	number uint32
	// list describes so many requests.
	list   []uint64
	listed uint64
}

func (q *stockQP) Number() uint32 { return q.number }
func (q *stockQP) Close() error   { return q.do("unpair", q.handle) }

func (q *stockQP) Modify(t *provider.Transition) error {
	args := []uint64{
		q.handle, uint64(t.Mask), uint64(t.State), uint64(t.Port), uint64(t.Access),
		uint64(t.MTU), uint64(t.RemoteQP), uint64(t.ReceivePSN), uint64(t.SendPSN),
		uint64(t.ReadsIn), uint64(t.ReadsOut), uint64(t.RNRTimer),
		uint64(t.Timeout), uint64(t.Retries), uint64(t.RNRRetries), uint64(t.Route.Port), uint64(t.Route.LID),
	}
	if !t.Route.Global {
		return q.do("modify", append(args, 0)...)
	}
	return q.do("modify", widen(append(args, 1, provider.HopLimit, uint64(t.Route.GIDIndex)), t.Route.GID[:])...)
}

func widen(args []uint64, bytes []byte) []uint64 {
	for _, b := range bytes {
		args = append(args, uint64(b))
	}
	return args
}

func (q *stockQP) Push(r *provider.Request) {
	q.listed++
	q.list = append(q.list, r.ID, uint64(r.Op), uint64(r.Flags), uint64(r.Immediate), r.RemoteAddr, uint64(r.RemoteKey),
		r.CompareAdd, r.Swap, r.Local.Addr, uint64(r.Local.Length), uint64(r.Local.Lkey))
}

func (q *stockQP) PushInline(r *provider.Request, head, body []byte) {
	inline := *r
	inline.Flags, inline.Local.Length = r.Flags|provider.Inline, uint32(len(head)+len(body))
	q.Push(&inline)
	q.list = widen(widen(q.list, head), body)
}

func (q *stockQP) Ring() error {
	args := append([]uint64{q.handle, q.listed}, q.list...)
	q.list, q.listed = q.list[:0], 0
	return q.do("ring", args...)
}
