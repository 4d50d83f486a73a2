//go:build linux

package mlx5

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// A side is a provider on a model of its own.
type side struct {
	device  *mlx5test.Device
	adapter provider.Adapter
	queues  provider.Queues
	region  provider.Region
	qps     []provider.QP
	// events has one for each completion event, of which taken are gone.
	events chan struct{}
	taken  int
}

func (s *side) notify(e provider.Event) {
	if e.Kind == provider.Completed {
		s.events <- struct{}{}
	}
}

// twins are the provider and libmlx5, which get the same calls.
type twins struct {
	t           *testing.T
	random      *rand.Rand
	ours, stock side
	child       *child
	memory      []byte
	// freeReceives is the room in the receive queue.
	freeReceives int
	// inFlight holds each queue pair's requests that have not completed.
	inFlight map[uint32][]uint64
	statuses map[provider.Status]int
}

// A shape is the size of a queue pair. The library reserves more for a request,
// so it takes a smaller depth to get a ring of the same size.
type shape struct{ inline, depth, stockDepth int }

var shapes = []shape{{216, 32, 18}, {316, 32, 32}, {44, 32, 8}, {0, 32, 8}}

const memorySize = 1 << 16

func newTwins(t *testing.T, dir string, seed uint64, o mlx5test.Options, completions, receives int) *twins {
	w := &twins{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), memory: make([]byte, memorySize), freeReceives: receives,
		inFlight: map[uint32][]uint64{}, statuses: map[provider.Status]int{},
	}
	var pin runtime.Pinner
	pin.Pin(&w.memory[0])
	t.Cleanup(pin.Unpin)
	w.ours.events, w.stock.events = make(chan struct{}, 4), make(chan struct{}, 4)

	o.Manual, o.Record = true, true
	node := mlx5test.New(t, o).NewNode()
	ours, err := node.Open(Open, w.ours.notify)
	require.NoError(t, err)
	env := likeOurs
	if o.NoCombining { // The library would choose this by itself on a newer kernel.
		env = append([]string{"MLX5_SHUT_UP_BF=1"}, env...)
	}
	w.child = startChild(t, dir, mlx5test.New(t, o), env, w.stock.notify)
	w.ours.device, w.ours.adapter = node.Device, ours
	w.stock.device, w.stock.adapter = w.child.device, w.child.device.Watch(openStock(w.child))
	require.Equal(t, w.stock.adapter.Attributes(), ours.Attributes())

	w.each(func(s *side) (err error) {
		if s.region, err = s.adapter.Register(provider.Address(w.memory), memorySize, allAccess|provider.LocalWrite); err == nil {
			s.queues, err = s.adapter.NewQueues(completions, receives)
		}
		return err
	})
	return w
}

const allAccess = provider.RemoteRead | provider.RemoteWrite | provider.RemoteAtomic

func (w *twins) each(f func(*side) error) {
	w.t.Helper()
	require.NoError(w.t, f(&w.ours), "the provider")
	require.NoError(w.t, f(&w.stock), "libmlx5")
}

func (w *twins) close() {
	w.each(func(s *side) error {
		for _, qp := range s.qps {
			require.NoError(w.t, qp.Close())
		}
		require.NoError(w.t, s.queues.Close())
		require.NoError(w.t, s.adapter.Deregister(s.region))
		return s.adapter.Close()
	})
}

// connect makes a queue pair that leads to itself, and returns its index.
func (w *twins) connect(sh shape) int {
	psn := w.random.Uint32N(1 << 24)
	c := provider.Connection{
		Route: provider.Route{Port: 1, LID: mlx5test.LID, Global: psn%2 == 0, GID: [16]byte{0xfe, 0x80, 15: byte(psn)}, GIDIndex: 3},
		MTU:   4, SendPSN: psn, ReceivePSN: psn, ReadsOut: 16, ReadsIn: 4, Access: allAccess,
	}
	w.each(func(s *side) error {
		depth := sh.depth
		if s == &w.stock {
			depth = sh.stockDepth
		}
		qp, err := s.queues.NewQP(0, depth, sh.inline)
		require.NoError(w.t, err)
		s.qps, c.RemoteQP = append(s.qps, qp), qp.Number()
		return provider.Connect(qp, c)
	})
	return len(w.ours.qps) - 1
}

func (w *twins) segment(size int) provider.Segment {
	return provider.Segment{Addr: provider.Address(w.memory[w.random.IntN((memorySize-size)/8)*8:]), Length: uint32(size), Lkey: w.ours.region.LocalKey}
}

// IDs of receives have the low bit.
func (w *twins) receive(count, size int) {
	for range count {
		id, buf := w.random.Uint64()|1, w.segment(size)
		w.each(func(s *side) error { return s.queues.Receive(id, buf) })
		w.freeReceives--
	}
}

// request returns one whose fields are all filled, whether op uses them or not.
func (w *twins) request(op provider.Opcode, size int, signal bool) provider.Request {
	r := provider.Request{
		ID: w.random.Uint64() &^ 1, Op: op, Local: w.segment(size), Immediate: w.random.Uint32(),
		RemoteKey: w.ours.region.RemoteKey, RemoteAddr: w.segment(size).Addr, CompareAdd: w.random.Uint64(), Swap: w.random.Uint64(),
	}
	if signal {
		r.Flags = provider.Signal
	}
	return r
}

func (w *twins) push(qp int, r provider.Request, inline bool) {
	var data []byte
	if inline {
		for range r.Local.Length {
			data = append(data, byte(w.random.Uint32()))
		}
	}
	cut := w.random.IntN(len(data) + 1)
	for _, s := range []*side{&w.ours, &w.stock} {
		if inline {
			s.qps[qp].PushInline(&r, data[:cut], data[cut:])
		} else {
			s.qps[qp].Push(&r)
		}
	}
	number := w.ours.qps[qp].Number()
	w.inFlight[number] = append(w.inFlight[number], r.ID)
}

func (w *twins) ring(qp int) { w.each(func(s *side) error { return s.qps[qp].Ring() }) }

func (w *twins) arm() { w.each(func(s *side) error { return s.queues.Arm() }); w.takeEvents() }

// work has the adapters carry out up to so many requests.
func (w *twins) work(most int) {
	w.child.ask("nothing") // It has then posted all receives.
	for _, s := range []*side{&w.ours, &w.stock} {
		s.device.Work(most)
	}
	w.takeEvents()
}

func (w *twins) takeEvents() {
	for _, s := range []*side{&w.ours, &w.stock} {
		for ; s.taken < s.device.Events(); s.taken++ {
			<-s.events
		}
	}
	require.Equal(w.t, w.stock.taken, w.ours.taken, "events")
}

// poll checks that both read the same completions, and returns how many.
func (w *twins) poll(room int) int {
	got := map[*side][]provider.Completion{}
	w.each(func(s *side) error {
		batch := make([]provider.Completion, room)
		n, err := s.queues.Poll(batch)
		got[s] = batch[:n]
		return err
	})
	require.Equal(w.t, got[&w.stock], got[&w.ours])
	for _, c := range got[&w.ours] {
		w.statuses[c.Status]++
		if c.ID&1 != 0 {
			w.freeReceives++
			continue
		}
		ids := w.inFlight[c.QP]
		for ids[0] != c.ID {
			ids = ids[1:]
		}
		w.inFlight[c.QP] = ids[1:]
	}
	return len(got[&w.ours])
}

// compare checks every doorbell so far, every record, and every byte of every ring.
func (w *twins) compare() {
	w.child.ask("nothing")
	require.Equal(w.t, w.stock.device.Doorbells(), w.ours.device.Doorbells(), "doorbells")
	ourCQs, ourSRQs, ourSends := w.ours.device.Rings()
	cqs, srqs, sends := w.stock.device.Rings()
	srqs[0].Bytes = srqs[0].Bytes[:len(srqs[0].Bytes)/2] // See MaxWr among the differences.
	for kind, rings := range map[string][2][]mlx5test.Shared{"completion": {cqs, ourCQs}, "receive": {srqs, ourSRQs}, "send": {sends, ourSends}} {
		for i, want := range rings[0] {
			if got := rings[1][i]; !bytes.Equal(want.Record, got.Record) || !bytes.Equal(want.Bytes, got.Bytes) {
				what := fmt.Sprintf("%s ring %d", kind, i)
				require.Equal(w.t, want.Record, got.Record, "the record of "+what)
				require.Equal(w.t, want.Bytes, got.Bytes, what)
			}
		}
	}
}
