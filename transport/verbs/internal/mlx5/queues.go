//go:build linux

package mlx5

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

var bigEndian = binary.BigEndian

// queues holds the completion queue. The adapter marks each entry with the
// parity of its lap, so an entry is new if that is the parity of consumed's lap.
type queues struct {
	receiveQueue
	adapter     *adapter
	cq          *uverbs.CQ
	number      uint32
	completions ring[completion]
	consumed    uint32

	// requestIDs holds each queue pair's ids under its user index. An index is
	// never reused, since completions may outlive their queue pair.
	requestIDs atomic.Pointer[[][]uint64]
	growing    sync.Mutex
}

func (a *adapter) NewQueues(completions, receives int) (provider.Queues, error) {
	if limits := a.Attributes(); completions < 1 || completions > limits.MaxCompletions || receives < 1 || receives > min(limits.MaxReceives, maxReceives) {
		return nil, fmt.Errorf("create queues of %d completions and %d receives: %w", completions, receives, unix.EINVAL)
	}
	q := &queues{adapter: a}
	q.requestIDs.Store(new([][]uint64))
	err := q.openCQ(completions)
	if err == nil {
		err = q.openSRQ(a.Context, receives)
	}
	if err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queues) openCQ(capacity int) (err error) {
	// The kernel takes the ring to be one entry longer than it is told.
	if q.completions, err = newRing[completion](capacity + 1); err != nil {
		return err
	}
	for i := range q.completions.entries {
		q.completions.entries[i][atOwner] = kindUnused << kindShift
	}
	in := createCQ{CQESize: completionSize}
	in.BufAddr, in.DBAddr = q.completions.addresses()
	var out createCQResp
	q.cq, err = q.adapter.NewCQ(len(q.completions.entries)-1, uverbs.Private{In: uverbs.Bytes(&in), Out: uverbs.Bytes(&out)})
	q.number = out.CQN
	return err
}

// enrol returns a new user index, under which Poll finds ids.
func (q *queues) enrol(ids []uint64) uint32 {
	q.growing.Lock()
	defer q.growing.Unlock()
	all := append(*q.requestIDs.Load(), ids)
	q.requestIDs.Store(&all)
	return uint32(len(all) - 1)
}

func (q *queues) Poll(into []provider.Completion) (n int, err error) {
	entries, first := q.completions.entries, q.consumed
	size := uint32(len(entries))
	for ; n < len(into); n++ {
		i := first + uint32(n)
		last := entries[i&(size-1)].lastByte()
		if last>>kindShift == kindUnused || (last&ownerBit != 0) != (i&size != 0) {
			break
		}
	}
	if n == 0 {
		return 0, nil
	}
	acquire()
	for i := range n {
		c := &entries[q.consumed&(size-1)]
		q.consumed++
		if !q.parse(c, &into[i]) {
			n, err = i, fmt.Errorf("the adapter wrote a completion that the native provider does not know: %x", *c)
			break
		}
	}
	publish(&q.completions.record[recordConsumed], q.consumed&mask24)
	return n, err
}

// parse reports whether c is of a kind that was asked for, and names something.
func (q *queues) parse(c *completion, into *provider.Completion) (ok bool) {
	*into = provider.Completion{QP: bigEndian.Uint32(c[atQP:]) & mask24}
	counter := bigEndian.Uint16(c[atCounter:])
	switch c[atOwner] >> kindShift {
	case kindRequestFailed:
		into.Status = status(c[atSyndrome])
		into.ID, ok = q.requestID(c, counter)
		return ok
	case kindReceiveFailed:
		into.Status = status(c[atSyndrome])
		into.ID, ok = q.recycle(counter)
		return ok
	case kindRequest:
		into.ID, ok = q.requestID(c, counter)
	case kindReceive:
		into.Length, into.Immediate = bigEndian.Uint32(c[atLength:]), binary.NativeEndian.Uint32(c[atImmediate:])
		into.ID, ok = q.recycle(counter)
	}
	return ok && c[atOwner]&formatMask == 0
}

// requestID returns the id of the request that starts at a count of blocks.
func (q *queues) requestID(c *completion, counter uint16) (id uint64, ok bool) {
	all, index := *q.requestIDs.Load(), int(bigEndian.Uint32(c[atUserIndex:])&mask24)
	if index >= len(all) {
		return 0, false
	}
	ids := all[index]
	return ids[int(counter)&(len(ids)-1)], true
}

var statuses = map[byte]provider.Status{
	0x01: provider.LocalLength,
	0x02: provider.LocalOperation,
	0x04: provider.LocalProtection,
	0x05: provider.Flushed,
	0x06: provider.WindowBind,
	0x10: provider.BadResponse,
	0x11: provider.LocalAccess,
	0x12: provider.InvalidRequest,
	0x13: provider.RemoteAccess,
	0x14: provider.RemoteOperation,
	0x15: provider.RetryExceeded,
	0x16: provider.NotReady,
	0x22: provider.RemoteAbort,
}

func status(syndrome byte) provider.Status {
	if s, ok := statuses[syndrome]; ok {
		return s
	}
	return provider.OtherFailure
}

// Arm says which event it asks for, by a count of two bits. The adapter ignores
// a request for one that it has sent already.
func (q *queues) Arm() error {
	request := q.cq.Events()&3<<28 | q.consumed&mask24
	knock(&q.completions.record[recordArm], request, &q.adapter.page[armRegister], uint64(request)<<32|uint64(q.number))
	return nil
}

func (q *queues) Close() error {
	err := q.closeSRQ()
	if q.cq != nil {
		err = errors.Join(err, q.cq.Close())
	}
	return errors.Join(err, unmap(q.completions.mapping))
}
