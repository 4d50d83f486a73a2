package progress

import "errors"

// An Annex is what a layer above the engine keeps with a request, until that is
// consumed. A request that has none pays nothing for it.
type Annex interface {
	// Consumed is called once, with no lock held: by the wait that consumes the
	// request, or as a [Handler] is before its event. The error joins the request's.
	Consumed() error
}

// An Origin says where a request came from.
type Origin struct {
	// Channel is nil for a request from [Failed].
	Channel *Channel
	// Send and Receive tell those apart from a promise.
	Send, Receive bool
}

// Annex returns the request's annex. If it has none, and create is not nil, it first
// gets the one that create returns, which must not call the engine. For a request
// that is zero or consumed, the error is [ErrConsumed].
func (r Request) Annex(create func(Origin) Annex) (Annex, error) {
	o := r.op
	if o == nil {
		return nil, ErrConsumed
	}
	if d := r.lock(); d != nil {
		defer d.lock.Unlock()
	} else {
		o.home.lock.Lock()
		defer o.home.lock.Unlock()
		if !r.ripe() {
			return nil, ErrConsumed
		}
	}
	if o.notifies {
		return nil, ErrConsumed
	}
	if o.annex == nil && create != nil {
		from := Origin{o.ch, o.ch != nil && o.kind == kindSend, o.kind == kindReceive}
		o.rare, o.annex = true, new(create(from))
	}
	if o.annex == nil {
		return nil, nil
	}
	return *o.annex, nil
}

// consumed returns a request's error, once its annex has heard of its end.
func consumed(a *Annex, err error) error {
	if failure := (*a).Consumed(); failure != nil {
		return errors.Join(err, failure)
	}
	return err
}

// afterAnnex returns the completion that takes the event of o in place of to.
func (o *op) afterAnnex(to Completion) Completion {
	a, d := o.annex, o.dev
	if a == nil {
		return to
	}
	return Handler(func(ev Event) {
		if ev.Err = consumed(a, ev.Err); to != nil {
			to.Complete(ev)
		} else if d != nil {
			d.engine.unheard(ev.Err)
		}
	})
}
