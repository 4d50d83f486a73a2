package progress

// Notify has the request's outcome go to a completion, in an event with the given
// id. That consumes the request, which can still be cancelled until it completes.
func (r Request) Notify(to Completion, id uint64) {
	if d := r.lock(); d != nil {
		if o := r.op; o.notifies {
			d.signal(to, &Event{ID: id, Err: ErrConsumed}, debt{})
		} else {
			o.notify(to, id)
		}
		// The owner of a queue or a handler usually polls. Others wait in their own way.
		if _, handler := to.(Handler); !handler && queueOf(to) == nil && to != nil && !d.attended {
			d.handOver()
		}
		d.lock.Unlock()
		return
	}
	ev := Event{ID: id}
	var d *device
	if o := r.op; o != nil {
		o.home.lock.Lock()
		if d, ev.Err = o.dev, ErrConsumed; r.ripe() {
			o.conclude(&ev, to)
		}
		o.home.unlock()
	}
	switch q := queueOf(to); {
	case q != nil:
		q.Complete(ev)
	case d != nil:
		d.lock.Lock()
		d.signal(to, &ev, debt{})
		d.lock.Unlock()
	case to != nil: // The request never reached an engine.
		go to.Complete(ev)
	}
}

func (o *op) notify(to Completion, id uint64) { o.rare, o.notifies, o.to, o.id = true, true, to, id }

// report consumes an op that has just ended, for its completion or its whole.
func (o *op) report() {
	d, to, whole, ev := o.dev, o.to, o.whole, Event{ID: o.id}
	o.home.lock.Lock()
	o.conclude(&ev, to)
	o.home.unlock()
	if whole != nil {
		whole.partEnded(ev.Err)
	} else {
		d.signal(to, &ev, debt{})
	}
}

// conclude puts o's outcome in an event for a completion, and recycles o, whose
// home is locked.
func (o *op) conclude(ev *Event, to Completion) {
	ev.Status = o.status()
	if o.kind == kindReceive && o.err == nil && to != nil {
		ev.Data, ev.Packet = o.buf[:o.size], o.packet
	} else if o.packet != nil {
		o.packet.Release()
	}
	if to == nil && o.lost != nil { // Close counts it among the undelivered.
		o.lost, o.err = nil, nil
	}
	if ev.Err = o.clear(); ev.Err != nil {
		ev.Count = 0
	}
	o.home.put(o)
}
