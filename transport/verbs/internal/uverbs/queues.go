//go:build linux

package uverbs

import (
	"fmt"
	"sync/atomic"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// An object is something in the kernel that a handle names.
type object struct {
	context *Context
	handle  uint32
}

func (o object) destroy(cmd command) error {
	if err := o.context.invoke(cmd, Bytes(&destroy{Handle: o.handle}), Bytes(&destroyResp{}), Private{}); err != nil {
		return fmt.Errorf("destroy queue: %w", err)
	}
	return nil
}

// A CQ is the kernel's side of a completion queue.
type CQ struct {
	object
	closeChannel func()
	events       atomic.Uint32
}

// NewCQ makes a completion queue whose events the context reports.
func (c *Context) NewCQ(entries int, driver Private) (*CQ, error) {
	var channel createCompChannelResp
	if err := c.invoke(cmdCreateCompChannel, Bytes(&bare{}), Bytes(&channel), Private{}); err != nil {
		return nil, fmt.Errorf("create completion channel: %w", err)
	}
	q := new(CQ)
	closeChannel, err := watch(int(channel.FD), Bytes(&compEventDesc{}), func() {
		q.events.Add(1)
		c.notify(provider.Event{Kind: provider.Completed})
	})
	if err != nil {
		return nil, err
	}
	in := createCQ{CQE: uint32(entries), CompChannel: int32(channel.FD)}
	var out createCQResp
	if err := c.invoke(cmdCreateCQ, Bytes(&in), Bytes(&out), driver); err != nil {
		closeChannel()
		return nil, fmt.Errorf("create completion queue of %d entries: %w", entries, err)
	}
	q.object, q.closeChannel = object{c, out.CQHandle}, closeChannel
	return q, nil
}

// Events counts the queue's events. Each counts before it is reported.
func (q *CQ) Events() uint32 { return q.events.Load() }

// Arm asks for an event after the next completion. Drivers for hardware refuse
// this command, and expect their provider to tell the adapter.
func (q *CQ) Arm() error {
	return q.context.invoke(cmdReqNotifyCQ, Bytes(&reqNotifyCQ{CQHandle: q.handle}), nil, Private{})
}

// Close destroys the queue.
func (q *CQ) Close() error {
	defer q.closeChannel()
	return q.destroy(cmdDestroyCQ)
}

// An SRQ is the kernel's side of a shared receive queue.
type SRQ struct{ object }

// NewSRQ makes a shared receive queue for buffers of one segment.
func (c *Context) NewSRQ(entries int, driver Private) (*SRQ, error) {
	in := createSRQ{PDHandle: c.pd, MaxWr: uint32(entries), MaxSge: 1}
	var out createSRQResp
	if err := c.invoke(cmdCreateSRQ, Bytes(&in), Bytes(&out), driver); err != nil {
		return nil, fmt.Errorf("create shared receive queue of %d entries: %w", entries, err)
	}
	return &SRQ{object{c, out.SRQHandle}}, nil
}

// Close destroys the queue.
func (q *SRQ) Close() error { return q.destroy(cmdDestroySRQ) }

// A QP is the kernel's side of a reliable queue pair.
type QP struct {
	object
	number   uint32
	doorbell *doorbell
	// noWrite is set once the kernel has refused the doorbell as a write.
	noWrite bool
}

// NewQP makes a queue pair as [provider.Queues] describes it.
func (c *Context) NewQP(cq *CQ, srq *SRQ, tag uint32, depth, inline int, driver Private) (*QP, error) {
	in := createQP{
		UserHandle: uint64(tag), PDHandle: c.pd, QPType: qpTypeRC,
		SendCQHandle: cq.handle, RecvCQHandle: cq.handle, SRQHandle: srq.handle, IsSRQ: 1,
		MaxSendWr: uint32(depth), MaxSendSge: 1, MaxInlineData: uint32(inline),
	}
	var out createQPResp
	if err := c.invoke(cmdCreateQP, Bytes(&in), Bytes(&out), driver); err != nil {
		return nil, fmt.Errorf("create queue pair: %w", err)
	}
	bell := newDoorbell(postSend{QPHandle: out.QPHandle, WqeSize: sendWRSize})
	return &QP{object: object{c, out.QPHandle}, number: out.QPN, doorbell: bell}, nil
}

// Number implements [provider.QP].
func (q *QP) Number() uint32 { return q.number }

// Modify implements [provider.QP].
func (q *QP) Modify(t *provider.Transition) error {
	in := modifyQP{
		QPHandle: q.handle, AttrMask: uint32(t.Mask), QPState: uint8(t.State),
		PortNum: t.Port, QPAccessFlags: uint32(t.Access),
		Dest:    qpDest{PortNum: t.Route.Port, Dlid: t.Route.LID},
		PathMTU: uint8(t.MTU), DestQPNum: t.RemoteQP, RqPSN: t.ReceivePSN, SqPSN: t.SendPSN,
		MaxDestRdAtomic: t.ReadsIn, MaxRdAtomic: t.ReadsOut,
		MinRNRTimer: t.RNRTimer, Timeout: t.Timeout, RetryCnt: t.Retries, RNRRetry: t.RNRRetries,
	}
	if t.Route.Global {
		in.Dest.IsGlobal, in.Dest.HopLimit = 1, provider.HopLimit
		in.Dest.Dgid, in.Dest.SgidIndex = t.Route.GID, t.Route.GIDIndex
	}
	return q.context.invoke(cmdModifyQP, Bytes(&in), nil, Private{})
}

// Ring posts an empty list of requests, which software drivers take for a
// doorbell, and drivers for hardware refuse. The kernel works on the queue
// before it returns; brief says that there is little to do.
func (q *QP) Ring(brief bool) error {
	if brief && !q.noWrite {
		if fd, ok := q.context.node.(file); ok && q.doorbell.ring(fd) {
			return nil
		}
		q.noWrite = true
	}
	return q.context.invoke(cmdPostSend, Bytes(&q.doorbell.command), Bytes(&postSendResp{}), Private{})
}

// Close destroys the queue pair.
func (q *QP) Close() error {
	q.doorbell.pin.Unpin()
	return q.destroy(cmdDestroyQP)
}
