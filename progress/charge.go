package progress

import (
	"errors"

	"github.com/gompi/gompi/internal/meter"
)

// Meter returns the rank's recorder, for package mpi. It is nil unless the job is
// being profiled or traced.
func (e *Engine) Meter() *meter.Recorder { return e.meter }

// Charge has the end of a new request, and all waiting for it, count for p. Like
// [Engine.Meter], it is for package mpi.
func (r Request) Charge(p *meter.Pending) {
	if d := r.lock(); d != nil {
		r.op.rare, r.op.charge = true, p
		d.lock.Unlock()
	} else {
		r.op.settle(p)
	}
}

// Moved reports whether an operation that ended with err has sent or taken a message.
func Moved(err error) bool {
	return err == nil || errors.Is(err, ErrType) || errors.As(err, new(*TruncateError))
}

// settle counts o, which has its outcome.
func (o *op) settle(p *meter.Pending) {
	s := o.status()
	if o.err != nil {
		s.Count = 0
	}
	p.End(Moved(o.err), meter.Addressed(s.Source, s.Tag), s.Count)
}

// charged returns what the request counts for, or nil.
func (r Request) charged() *meter.Pending {
	if d := r.lock(); d != nil {
		defer d.lock.Unlock()
		return r.op.charge
	}
	r.op.home.lock.Lock()
	defer r.op.home.lock.Unlock()
	if !r.ripe() {
		return nil
	}
	return r.op.charge
}

// timed calls wait, which waits for the request or only polls, and charges its time.
func (r Request) timed(wait func(Request), poll bool) {
	if p := r.charged(); p != nil {
		defer r.op.dev.engine.meter.Wait().End(p, poll)
	}
	wait(r)
}
