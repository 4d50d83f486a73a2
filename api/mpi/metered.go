package mpi

import (
	"strings"

	"github.com/gompi/gompi/api/internal/window"
	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/progress"
)

// These are the calls as a job that is recorded makes them. Those with a fast path get
// here by the branch that also finds a freed communicator or a new type, so they also
// work without a recorder.

// sent returns the outcome of a send.
func sent(bytes, dest, tag int, err error) meter.Outcome {
	if err != nil || dest == ProcNull {
		return meter.Outcome{}
	}
	return meter.Outcome{Bytes: bytes, To: meter.Addressed(dest, tag)}
}

// received returns the outcome of a receive of elements of the given size.
func received(s progress.Status, unit int, err error) meter.Outcome {
	if !progress.Moved(err) {
		return meter.Outcome{}
	}
	return meter.Outcome{Bytes: s.Count * unit, From: meter.Addressed(s.Source, s.Tag)}
}

// moved returns the outcome of a call that has no message of its own.
func moved(bytes int, err error) meter.Outcome {
	if err != nil {
		bytes = 0
	}
	return meter.Outcome{Bytes: bytes}
}

func (c *Comm) meteredSend(op string, buf []byte, t *progress.Type, dest, tag int, mode progress.SendMode) error {
	call := c.shared.meter.Begin(op)
	err := c.direct.Send(buf, t, dest, tag, mode)
	call.End(sent(len(buf), dest, tag, err))
	return err
}

func (c *Comm) meteredRecv(buf []byte, t *progress.Type, source, tag int) (Status, error) {
	call := c.shared.meter.Begin("Recv")
	s, err := c.direct.Recv(buf, t, source, tag)
	call.End(received(s, t.Size, err))
	return Status(s), err
}

func (c *Comm) meteredSendrecv(dst []byte, source, recvTag int, src []byte, dest, sendTag int, t *progress.Type) (Status, error) {
	call := c.shared.meter.Begin("Sendrecv")
	s, err := c.direct.Sendrecv(dst, source, recvTag, src, dest, sendTag, t)
	o := sent(len(src), dest, sendTag, err)
	o.From = received(s, t.Size, err).From
	call.End(o)
	return Status(s), err
}

// charged returns r, which the call has started, and whose outcome will be o.
func charged(call meter.Call, r Request, o meter.Outcome) Request {
	if call.Begun() {
		progress.Request(r).Charge(call.Detach(o))
	}
	return r
}

// receiving returns r, which is a receive that the call has started.
func receiving(call meter.Call, r Request, t *progress.Type) Request {
	if call.Begun() {
		progress.Request(r).Charge(call.DetachReceive(t.Size))
	}
	return r
}

func (c *Comm) meteredIsend(buf []byte, t *progress.Type, dest, tag int) Request {
	call := c.shared.meter.Begin("Isend")
	return charged(call, Request(c.direct.Isend(buf, t, dest, tag, progress.Standard)), sent(len(buf), dest, tag, nil))
}

func (c *Comm) meteredIrecv(buf []byte, t *progress.Type, source, tag int) Request {
	call := c.shared.meter.Begin("Irecv")
	return receiving(call, Request(c.direct.Irecv(buf, t, source, tag)), t)
}

// bytes returns the size of the caller's part in a collective. A constructor has none.
func (d *call) bytes() int {
	if d.birth != nil || d.kind == kindCreate {
		return 0
	}
	return (d.count + d.uncounted) * d.typ.Size
}

// meteredPlay is play for a call that blocks.
func (c *Comm) meteredPlay(d *call, r *collective.Round, body func(*team) error) error {
	call, err := c.shared.meter.Begin(d.kind.name), errAbandoned
	defer func() { call.End(moved(d.bytes(), err)) }()
	err = c.play(d, r, body)
	return err
}

// beginLaunch starts to record a collective that does not block.
func (c *Comm) beginLaunch(k *kind) meter.Call {
	if c.shared.meter == nil {
		return meter.Call{}
	}
	name := k.blocking()
	return c.shared.meter.Begin("I" + strings.ToLower(name[:1]) + name[1:])
}

// begin starts to record a call on a window that exists.
func (w *Window[T]) begin(op string) meter.Call { return w.comm.shared.meter.Begin(op) }

// end ends a call of op that has moved so many bytes, and returns its error.
func (w *Window[T]) end(call meter.Call, op string, bytes int, err error) error {
	call.End(moved(bytes, err))
	return w.named(op, err)
}

// copied counts an access as traffic if the engine, which counts all others, has no part in it.
func (w *Window[T]) copied(t *window.Target, rank, written, read int) {
	if t.Mapped != nil {
		w.comm.direct.Copied(rank, written, read)
	}
}
