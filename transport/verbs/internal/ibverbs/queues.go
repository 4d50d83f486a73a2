//go:build linux && ibverbs

package ibverbs

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// queues is pinned until Close, so the library can be pointed at its fields.
type queues struct {
	adapter          *adapter
	channel, cq, srq uintptr
	stopEvents       func()
	pin              runtime.Pinner

	attr        srqInitAttr
	receive     recvWr
	segment     provider.Segment
	refused     uintptr
	completions [32]wc
	// These belong to the goroutine that reads the channel.
	eventCQ, eventContext uintptr
}

func (a *adapter) NewQueues(completions, receives int) (provider.Queues, error) {
	q := &queues{adapter: a}
	q.pin.Pin(q)
	if err := q.init(completions, receives); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queues) init(completions, receives int) (err error) {
	a := q.adapter
	if q.channel, err = a.create(a.createCompChannel, a.context); err != nil {
		return fmt.Errorf("ibv_create_comp_channel: %w", err)
	}
	if q.cq, err = a.create(a.createCQ, a.context, uintptr(completions), 0, q.channel, 0); err != nil {
		return fmt.Errorf("ibv_create_cq with %d entries: %w", completions, err)
	}
	q.attr = srqInitAttr{MaxWr: uint32(receives), MaxSge: 1}
	if q.srq, err = a.create(a.createSRQ, a.pd, address(&q.attr)); err != nil {
		return fmt.Errorf("ibv_create_srq with %d entries: %w", receives, err)
	}
	q.receive = recvWr{SgList: address(&q.segment), NumSge: 1}
	q.stopEvents, err = provider.Watch(int(at[compChannel](q.channel).FD), q.nextEvent)
	return err
}

func (q *queues) nextEvent() bool {
	a := q.adapter
	if check(a.getCQEvent, q.channel, address(&q.eventCQ), address(&q.eventContext)) != nil {
		return false
	}
	call(a.ackCQEvents, q.eventCQ, 1)
	a.notify(provider.Event{Kind: provider.Completed})
	return true
}

func (q *queues) Receive(id uint64, buf provider.Segment) error {
	q.receive.WrID, q.segment = id, buf
	return check(q.adapter.ops.PostSRQRecv, q.srq, address(&q.receive), address(&q.refused))
}

func (q *queues) Poll(into []provider.Completion) (int, error) {
	room := min(len(into), len(q.completions))
	n := int(int32(call(q.adapter.ops.PollCQ, q.cq, uintptr(room), address(&q.completions))))
	if n < 0 {
		return 0, fmt.Errorf("ibv_poll_cq returned %d", n)
	}
	for i := range n {
		c := &q.completions[i]
		into[i] = provider.Completion{ID: c.WrID, Status: c.Status, QP: c.QPNum, Length: c.ByteLen, Immediate: c.ImmData}
	}
	return n, nil
}

func (q *queues) Arm() error { return check(q.adapter.ops.ReqNotifyCQ, q.cq, 0) }

func (q *queues) Close() error {
	if q.stopEvents != nil {
		q.stopEvents()
	}
	q.pin.Unpin()
	a := q.adapter
	return errors.Join(destroy(a.destroySRQ, q.srq), destroy(a.destroyCQ, q.cq), destroy(a.destroyCompChannel, q.channel))
}
