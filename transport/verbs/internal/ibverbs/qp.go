//go:build linux && ibverbs

package ibverbs

import (
	"fmt"
	"runtime"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// batch is how many requests one call into the library posts at most.
const batch = 16

// A qp gathers requests in a list until Ring. It is pinned until Close, so the
// library can be pointed at its fields.
type qp struct {
	adapter *adapter
	handle  uintptr
	pin     runtime.Pinner

	requests [batch]sendWr
	segments [batch]provider.Segment
	// inline has an equal share for the bytes of each request.
	inline  []byte
	queued  int
	refused uintptr
	// err is the first failure to post. It ends the queue pair.
	err error
}

func (q *queues) NewQP(tag uint32, depth, inline int) (provider.QP, error) {
	a := q.adapter
	var pin runtime.Pinner
	defer pin.Unpin()
	handle, err := a.create(a.createQP, a.pd, pinned(&pin, &qpInitAttr{
		QPContext: uintptr(tag), SendCQ: q.cq, RecvCQ: q.cq, SRQ: q.srq, QPType: qpTypeRC,
		Cap: qpCap{MaxSendWr: uint32(depth), MaxSendSge: 1, MaxInlineData: uint32(inline)},
	}))
	if err != nil {
		return nil, fmt.Errorf("ibv_create_qp: %w", err)
	}
	p := &qp{adapter: a, handle: handle, inline: make([]byte, batch*inline)}
	p.pin.Pin(p)
	if inline > 0 {
		p.pin.Pin(&p.inline[0])
	}
	return p, nil
}

func (q *qp) Number() uint32 { return at[queuePair](q.handle).QPNum }

func (q *qp) Modify(t *provider.Transition) error {
	attr := &qpAttr{
		QPState: uint32(t.State), PortNum: t.Port, QPAccessFlags: uint32(t.Access),
		AhAttr:  ahAttr{PortNum: t.Route.Port, Dlid: t.Route.LID},
		PathMTU: uint32(t.MTU), DestQPNum: t.RemoteQP, RqPSN: t.ReceivePSN, SqPSN: t.SendPSN,
		MaxDestRdAtomic: t.ReadsIn, MaxRdAtomic: t.ReadsOut,
		MinRNRTimer: t.RNRTimer, Timeout: t.Timeout, RetryCnt: t.Retries, RNRRetry: t.RNRRetries,
	}
	if ah := &attr.AhAttr; t.Route.Global {
		ah.IsGlobal, ah.HopLimit = 1, provider.HopLimit
		ah.Dgid, ah.SgidIndex = t.Route.GID, t.Route.GIDIndex
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	return check(q.adapter.modifyQP, q.handle, pinned(&pin, attr), uintptr(t.Mask))
}

func (q *qp) Push(r *provider.Request) { q.add(r, r.Flags, r.Local) }

func (q *qp) PushInline(r *provider.Request, head, body []byte) {
	data := q.inline[q.queued*(len(q.inline)/batch):][:len(head)+len(body)]
	copy(data[copy(data, head):], body)
	q.add(r, r.Flags|provider.Inline, provider.Segment{Addr: provider.Address(data), Length: uint32(len(data))})
}

func (q *qp) add(r *provider.Request, flags provider.Flags, local provider.Segment) {
	i := q.queued
	q.segments[i] = local
	wr := &q.requests[i]
	*wr = sendWr{
		WrID: r.ID, SgList: address(&q.segments[i]), Opcode: r.Op, SendFlags: flags,
		ImmData: r.Immediate, RemoteAddr: r.RemoteAddr, CompareAdd: uint64(r.RemoteKey),
	}
	if local.Length > 0 { // To some adapters, a segment of length zero has 2 GiB.
		wr.NumSge = 1
	}
	if r.Op.Atomic() {
		wr.CompareAdd, wr.Swap, wr.Rkey = r.CompareAdd, r.Swap, r.RemoteKey
	}
	if i > 0 {
		q.requests[i-1].Next = address(wr)
	}
	if q.queued++; q.queued == batch {
		q.post()
	}
}

func (q *qp) post() {
	if q.queued > 0 && q.err == nil {
		q.err = check(q.adapter.ops.PostSend, q.handle, address(&q.requests), address(&q.refused))
	}
	q.queued = 0
}

func (q *qp) Ring() error {
	q.post()
	return q.err
}

func (q *qp) Close() error {
	q.pin.Unpin()
	return destroy(q.adapter.destroyQP, q.handle)
}
