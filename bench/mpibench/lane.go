package main

import (
	"fmt"

	"golang.org/x/sys/cpu"

	"github.com/gompi/gompi/api/mpi"
)

const (
	maxWindow      = 64
	maxWindowBytes = 64 << 20
)

// window returns how many messages are in flight at once.
func (b *bench) window() int { return min(maxWindow, maxWindowBytes/b.size()) }

// A lane is one rank's end of a conversation from rank 0 to rank 1.
type lane struct {
	comm      *mpi.Comm
	rank, tag int
	words     int // The length of a message.
	stride    int // Words between the window's slots.
	src, dst  []float64
	reqs      []mpi.Request // One for each slot.
	ack       [1]bool
	_         cpu.CacheLinePad
}

// An exchange runs one round on a lane, and reports whether it was the last.
// Rank 1 decides that, and tells rank 0 in its answer.
type exchange func(l *lane, last bool) (bool, error)

func (b *bench) newLane(tag, window, stride int) (*lane, error) {
	l := &lane{
		comm: b.world, rank: b.rank, tag: tag,
		words: b.words, stride: stride,
		reqs: make([]mpi.Request, window),
	}
	span := (window-1)*stride + b.words
	var err error
	l.src, l.dst, err = b.buffers(l.owner(b.rank), span, span)
	return l, err
}

// owner names the pattern that rank sends on this lane.
func (l *lane) owner(rank int) int { return 2*l.tag + rank }

func (l *lane) slot(buf []float64, i int) []float64 { return buf[i*l.stride:][:l.words] }

// pingPong is the exchange of one round trip. The last answer is empty.
func (l *lane) pingPong(last bool) (bool, error) {
	if l.rank == 0 {
		if err := mpi.Send(l.comm, l.src, 1, l.tag); err != nil {
			return false, err
		}
		status, err := mpi.Recv(l.comm, l.dst, 1, l.tag)
		return status.Count == 0, err
	}
	if _, err := mpi.Recv(l.comm, l.dst, 0, l.tag); err != nil {
		return false, err
	}
	answer := l.src
	if last {
		answer = nil
	}
	return last, mpi.Send(l.comm, answer, 0, l.tag)
}

// checkPingPong verifies both payloads after one more round trip, since the
// only answer so far may have been empty.
func (l *lane) checkPingPong() error {
	if _, err := l.pingPong(false); err != nil {
		return err
	}
	return check(l.dst, l.owner(1-l.rank), 0)
}

// stream is the exchange of one window and its acknowledgement.
func (l *lane) stream(last bool) (bool, error) {
	l.post()
	if err := mpi.WaitAll(l.reqs...); err != nil {
		return false, err
	}
	return l.acknowledge(last)
}

// post starts one window: sends on rank 0, receives on rank 1.
func (l *lane) post() {
	if l.rank == 0 {
		for i := range l.reqs {
			l.reqs[i] = mpi.Isend(l.comm, l.slot(l.src, i), 1, l.tag)
		}
		return
	}
	for i := range l.reqs {
		l.reqs[i] = mpi.Irecv(l.comm, l.slot(l.dst, i), 0, l.tag)
	}
}

func (l *lane) acknowledge(last bool) (bool, error) {
	if l.rank == 0 {
		_, err := mpi.Recv(l.comm, l.ack[:], 1, l.tag)
		return l.ack[0], err
	}
	l.ack[0] = last
	return last, mpi.Send(l.comm, l.ack[:], 0, l.tag)
}

func (l *lane) checkStream() error {
	if l.rank == 0 {
		return nil
	}
	if err := check(l.dst, l.owner(0), 0); err != nil {
		return fmt.Errorf("tag %d: %w", l.tag, err)
	}
	return nil
}

// notify sends the empty message that await receives.
func notify(c *mpi.Comm, dest, tag int) error { return mpi.Send[byte](c, nil, dest, tag) }

func await(c *mpi.Comm, source, tag int) error {
	_, err := mpi.Recv[byte](c, nil, source, tag)
	return err
}
