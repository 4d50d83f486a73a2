//go:build linux

// Package rxe drives Soft-RoCE, the kernel's software RDMA device, without
// libibverbs. Its queues are rings in memory that is shared with the kernel,
// and its doorbell is a system call.
package rxe

import (
	"errors"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

// Open opens a port of node, which it takes over even if it fails.
func Open(node uverbs.Node, port uint8, notify provider.Notify) (provider.Adapter, error) {
	c, err := uverbs.Open(node, port, uverbs.Driver{ID: driverID}, notify)
	if err != nil {
		return nil, err
	}
	return adapter{c}, nil
}

type adapter struct{ *uverbs.Context }

func (a adapter) NewQueues(completions, receives int) (provider.Queues, error) {
	q := &queues{context: a.Context}
	if err := q.init(completions, receives); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

type queues struct {
	context     *uverbs.Context
	cq          *uverbs.CQ
	srq         *uverbs.SRQ
	completions ring[wc]
	receives    ring[recvWqe]
}

func (q *queues) init(completions, receives int) (err error) {
	var cq mminfo
	if q.cq, err = q.context.NewCQ(completions, uverbs.Private{Out: uverbs.Bytes(&cq)}); err != nil {
		return err
	}
	if q.completions, err = mapRing[wc](q.context, cq); err != nil {
		return err
	}
	var srq createSRQResp
	if q.srq, err = q.context.NewSRQ(receives, uverbs.Private{Out: uverbs.Bytes(&srq)}); err != nil {
		return err
	}
	q.receives, err = mapRing[recvWqe](q.context, srq.Mi)
	return err
}

func (q *queues) Receive(id uint64, buf provider.Segment) error {
	entry, rest := q.receives.take()
	*entry = recvWqe{WrID: id, DMA: dmaInfo{Length: buf.Length, Resid: buf.Length, NumSge: 1}}
	copy(rest, uverbs.Bytes(&buf))
	q.receives.publish()
	return nil
}

func (q *queues) Poll(into []provider.Completion) (int, error) {
	n := min(q.completions.filled(), len(into))
	if n == 0 {
		return 0, nil
	}
	for i := range n {
		c, _ := q.completions.take()
		into[i] = provider.Completion{ID: c.WrID, Status: c.Status, QP: c.QPNum, Length: c.ByteLen, Immediate: c.ImmData}
	}
	q.completions.release()
	return n, nil
}

func (q *queues) Arm() error { return q.cq.Arm() }

func (q *queues) Close() error {
	err := errors.Join(q.receives.unmap(), q.completions.unmap())
	if q.srq != nil {
		err = errors.Join(err, q.srq.Close())
	}
	if q.cq != nil {
		err = errors.Join(err, q.cq.Close())
	}
	return err
}

func (q *queues) NewQP(tag uint32, depth, inline int) (provider.QP, error) {
	var at createQPResp
	kernel, err := q.context.NewQP(q.cq, q.srq, tag, depth, inline, uverbs.Private{Out: uverbs.Bytes(&at)})
	if err != nil {
		return nil, err
	}
	sends, err := mapRing[sendWqe](q.context, at.SqMi)
	if err != nil {
		return nil, errors.Join(err, kernel.Close())
	}
	return &qp{QP: kernel, sends: sends}, nil
}

// briefBytes is how much the kernel can send without holding up a collection.
const briefBytes = 64 << 10

type qp struct {
	*uverbs.QP
	sends  ring[sendWqe]
	unrung uint64 // Bytes described since the last doorbell.
}

// describe fills the next slot's entry, and returns the room for its data.
func (q *qp) describe(r *provider.Request, flags provider.Flags, length uint32) []byte {
	entry, rest := q.sends.take()
	q.unrung += uint64(length)
	*entry = sendWqe{}
	wr := &entry.Wr
	wr.WrID, wr.NumSge, wr.Opcode, wr.SendFlags, wr.ImmData = r.ID, 1, r.Op, flags, r.Immediate
	wr.RemoteAddr, entry.Iova = r.RemoteAddr, r.RemoteAddr
	if r.Op.Atomic() {
		wr.CompareAdd, wr.Swap, wr.Rkey = r.CompareAdd, r.Swap, r.RemoteKey
	} else {
		wr.CompareAdd = uint64(r.RemoteKey)
	}
	entry.DMA = dmaInfo{Length: length, Resid: length, NumSge: 1}
	return rest
}

func (q *qp) Push(r *provider.Request) {
	copy(q.describe(r, r.Flags, r.Local.Length), uverbs.Bytes(&r.Local))
}

func (q *qp) PushInline(r *provider.Request, head, body []byte) {
	size := len(head) + len(body)
	data := q.describe(r, r.Flags|provider.Inline, uint32(size))[:size]
	copy(data[copy(data, head):], body)
}

func (q *qp) Ring() error {
	q.sends.publish()
	brief := q.unrung <= briefBytes
	q.unrung = 0
	return q.QP.Ring(brief)
}

func (q *qp) Close() error { return errors.Join(q.sends.unmap(), q.QP.Close()) }
