//go:build linux

package mlx5

import (
	"errors"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

// maxReceives keeps an entry's index within 16 bits.
const maxReceives = 1<<16 - 1

var errReceivesFull = errors.New("the shared receive queue is full")

// A receiveQueue is a linked list, since messages on different queue pairs end
// in any order. The adapter follows it as far as the record counts. Entries from
// head to tail are free, and tail is never posted: its link is still to be written.
type receiveQueue struct {
	srq        *uverbs.SRQ
	receives   ring[receive]
	receiveIDs []uint64
	head, tail uint16
	posted     uint16
}

func (q *receiveQueue) openSRQ(context *uverbs.Context, capacity int) (err error) {
	if q.receives, err = newRing[receive](capacity + 1); err != nil {
		return err
	}
	size := len(q.receives.entries)
	q.receiveIDs = make([]uint64, size)
	for i := 1; i < size; i++ {
		q.recycle(uint16(i))
	}
	var in createSRQ
	in.BufAddr, in.DBAddr = q.receives.addresses()
	q.srq, err = context.NewSRQ(size-1, uverbs.Private{In: uverbs.Bytes(&in), Out: uverbs.Bytes(&createSRQResp{})})
	return err
}

func (q *receiveQueue) Receive(id uint64, buf provider.Segment) error {
	if q.head == q.tail {
		return errReceivesFull
	}
	entry := &q.receives.entries[q.head]
	q.receiveIDs[q.head] = id
	q.head = bigEndian.Uint16(entry[receiveNext:])
	putData(entry[segmentSize:], buf)
	q.posted++
	publish(&q.receives.record[recordReceives], uint32(q.posted))
	return nil
}

// recycle frees the entry at index, if there is one, and returns its id.
func (q *receiveQueue) recycle(index uint16) (id uint64, ok bool) {
	if int(index) >= len(q.receiveIDs) {
		return 0, false
	}
	bigEndian.PutUint16(q.receives.entries[q.tail][receiveNext:], index)
	q.tail = index
	return q.receiveIDs[index], true
}

func (q *receiveQueue) closeSRQ() (err error) {
	if q.srq != nil {
		err = q.srq.Close()
	}
	return errors.Join(err, unmap(q.receives.mapping))
}
