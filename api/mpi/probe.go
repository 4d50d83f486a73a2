package mpi

import (
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/progress"
)

// Probe waits for a message that [Recv] would take, and describes it as elements
// of T without taking it. Probe[byte] fits every message. Another goroutine may
// receive the message first; [Mprobe] and [RecvAlloc] rule that out.
func Probe[T any](c *Comm, source, tag int) (Status, error) {
	t, err := carries[T](c, "Probe")
	if err != nil {
		return Status{}, err
	}
	call := c.shared.meter.Begin("Probe")
	s, err := c.direct.Probe(t, source, tag)
	call.End(meter.Outcome{})
	return Status(s), err
}

// Iprobe is [Probe] without the wait. It reports whether there is a message.
func Iprobe[T any](c *Comm, source, tag int) (bool, Status, error) {
	t, err := carries[T](c, "Iprobe")
	if err != nil {
		return false, Status{}, err
	}
	call := c.shared.meter.Begin("Iprobe")
	found, s, err := c.direct.Iprobe(t, source, tag)
	call.End(meter.Outcome{Idle: !found})
	return found, Status(s), err
}

// A Message is one that [Mprobe] has matched. Its send may stay incomplete until
// it is received.
type Message[T any] struct {
	m     progress.Message
	meter *meter.Scope
}

// Mprobe is [Probe], but takes the message, so that only its holder can receive it.
func Mprobe[T any](c *Comm, source, tag int) (Message[T], Status, error) {
	t, err := carries[T](c, "Mprobe")
	if err != nil {
		return Message[T]{}, Status{}, err
	}
	call := c.shared.meter.Begin("Mprobe")
	m, s, err := c.direct.Mprobe(t, source, tag)
	call.End(received(s, 0, err))
	return Message[T]{m, c.shared.meter}, Status(s), err
}

// Recv receives the message into buf, and consumes it.
func (m Message[T]) Recv(buf []T) (Status, error) {
	call := m.meter.Begin("Mrecv")
	s, err := m.m.Recv(bytesOf(buf))
	call.End(moved(s.Count*sizeOf[T](), err))
	return Status(s), err
}
