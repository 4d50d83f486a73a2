package mpi

import (
	"context"
	"fmt"

	"github.com/gompi/gompi/progress"
)

// An annex is what a request has once it is more than a plain send or receive.
type annex struct {
	comm  *Comm
	op    string
	table attributes
}

// Consumed implements [progress.Annex].
func (a *annex) Consumed() error {
	if err := a.table.end(); err != nil {
		return a.comm.fault("Wait", err)
	}
	return nil
}

func newAnnex(from progress.Origin) progress.Annex {
	a := new(annex)
	if from.Channel != nil {
		a.comm, _ = from.Channel.Owner.(*Comm)
	}
	switch {
	case from.Send:
		a.op = "Send"
	case from.Receive:
		a.op = "Recv"
	}
	return a
}

func (r Request) annex() (*annex, error) {
	found, err := progress.Request(r).Annex(newAnnex)
	if a, ok := found.(*annex); ok || err != nil {
		return a, err
	}
	return nil, errForeignAnnex
}

var errForeignAnnex = fmt.Errorf("%w: the request has another package's annex", ErrArgument)

// request returns r, which is new, as one of the operation op on c.
func (c *Comm) request(op string, r progress.Request) Request {
	_, _ = r.Annex(func(progress.Origin) progress.Annex { return &annex{comm: c, op: op} }) // Nobody has consumed it.
	return Request(r)
}

// failed returns a request of the operation op that has completed with err.
func (c *Comm) failed(op string, err error) Request { return c.request(op, progress.Failed(err)) }

// Origin returns the communicator on which the request was started, and its
// operation by the name of the blocking form, such as "Recv" or "Allreduce". For a
// request that is zero or consumed, it returns nil and "".
func (r Request) Origin() (c *Comm, op string) {
	if a, _ := r.annex(); a != nil {
		return a.comm, a.op
	}
	return nil, ""
}

func (r Request) attributes() (*attributes, error) {
	a, err := r.annex()
	if err != nil {
		return nil, err
	}
	return &a.table, nil
}

// then returns a request that completes as r does, once finish has had its count
// and its error, and returned that or another.
func (c *Comm) then(r Request, op string, finish func(count int, err error) error) Request {
	// Only r watches the context, so that its error is the context's.
	ch := &c.direct
	if c.context != nil {
		ch = new(ch.WithContext(context.Background()))
	}
	later, promise := ch.Promise(r.Cancel)
	progress.Request(r).Notify(progress.Handler(func(ev progress.Event) {
		promise.Resolve(ev.Status, finish(ev.Count, ev.Err))
	}), 0)
	return c.request(op, later)
}
