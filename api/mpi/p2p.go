package mpi

import "github.com/gompi/gompi/progress"

const (
	// AnySource lets a receive take a message from any rank. If all others have
	// closed, a wait for it fails after one to two seconds.
	AnySource = progress.Any
	// AnyTag lets a receive take a message with any tag. Tags are not negative.
	AnyTag = progress.Any
	// ProcNull is a rank with which every send, receive and probe completes at
	// once, moving nothing.
	ProcNull = progress.Nobody
)

// Status describes a message.
type Status struct {
	// Source is the sender's rank in the communicator. Count is in elements.
	Source, Tag, Count int
}

// Send sends buf to rank dest. It returns once buf is free, which may be before
// or only after the receive is posted.
func Send[T any](c *Comm, buf []T, dest, tag int) error {
	t := cached[T](c)
	if t == nil || c.shared.diverted.Load() {
		t, err := carries[T](c, "Send")
		if err != nil {
			return err
		}
		return c.meteredSend("Send", bytesOf(buf), t, dest, tag, progress.Standard)
	}
	return c.direct.Send(bytesOf(buf), t, dest, tag, progress.Standard)
}

// Ssend is [Send], but always waits until a receive has claimed the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int) error {
	t, err := carries[T](c, "Ssend")
	if err != nil {
		return err
	}
	return c.meteredSend("Ssend", bytesOf(buf), t, dest, tag, progress.Synchronous)
}

// Recv receives a message of at most len(buf) elements.
func Recv[T any](c *Comm, buf []T, source, tag int) (Status, error) {
	t := cached[T](c)
	if t == nil || c.shared.diverted.Load() {
		t, err := carries[T](c, "Recv")
		if err != nil {
			return Status{}, err
		}
		return c.meteredRecv(bytesOf(buf), t, source, tag)
	}
	s, err := c.direct.Recv(bytesOf(buf), t, source, tag)
	return Status(s), err
}

// RecvAlloc receives a message of any length into a new slice.
func RecvAlloc[T any](c *Comm, source, tag int) ([]T, Status, error) {
	t, err := carries[T](c, "RecvAlloc")
	if err != nil {
		return nil, Status{}, err
	}
	var buf []T
	call := c.shared.meter.Begin("RecvAlloc")
	m, s, err := c.direct.Mprobe(t, source, tag)
	if err == nil {
		buf = make([]T, s.Count)
		s, err = m.Recv(bytesOf(buf))
	}
	if call.End(received(s, t.Size, err)); err != nil {
		buf = nil
	}
	return buf, Status(s), err
}

// Isend starts a [Send]. The caller must not change buf until it completes.
func Isend[T any](c *Comm, buf []T, dest, tag int) Request {
	t := cached[T](c)
	if t == nil || c.shared.diverted.Load() {
		t, err := carries[T](c, "Isend")
		if err != nil {
			return c.failed("Send", err)
		}
		return c.meteredIsend(bytesOf(buf), t, dest, tag)
	}
	return Request(c.direct.Isend(bytesOf(buf), t, dest, tag, progress.Standard))
}

// Irecv starts a [Recv]. The caller must not touch buf until it completes.
func Irecv[T any](c *Comm, buf []T, source, tag int) Request {
	t := cached[T](c)
	if t == nil || c.shared.diverted.Load() {
		t, err := carries[T](c, "Irecv")
		if err != nil {
			return c.failed("Recv", err)
		}
		return c.meteredIrecv(bytesOf(buf), t, source, tag)
	}
	return Request(c.direct.Irecv(bytesOf(buf), t, source, tag))
}

// Sendrecv receives into dst while it sends src, so that ranks can exchange
// without deadlock. It returns the receive's status, and the error of either
// half. The other half may have been delivered: if the send failed, the status
// still counts what was received.
func Sendrecv[T any](c *Comm, dst []T, source, recvTag int, src []T, dest, sendTag int) (Status, error) {
	t, err := carries[T](c, "Sendrecv")
	if err != nil {
		return Status{}, err
	}
	if shared, _ := overlap(dst, src); shared && source != ProcNull && dest != ProcNull {
		return Status{}, c.fault("Sendrecv", errOverlap)
	}
	if c.shared.meter != nil {
		return c.meteredSendrecv(bytesOf(dst), source, recvTag, bytesOf(src), dest, sendTag, t)
	}
	s, err := c.direct.Sendrecv(bytesOf(dst), source, recvTag, bytesOf(src), dest, sendTag, t)
	return Status(s), err
}
