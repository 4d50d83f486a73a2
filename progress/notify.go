package progress

// Notify has the request's outcome go to a completion, in an event with the given
// id. That consumes the request, which can still be cancelled until it completes.
func (r Request) Notify(to Completion, id uint64) { NotifyAll([]Request{r}, to, []uint64{id}) }

// NotifyAll is [Request.Notify] for each request, with the id at its index. It costs
// less than that many calls.
func NotifyAll[H AnyRequest](requests []H, to Completion, ids []uint64) {
	for i := 0; i < len(requests); {
		d := Request(requests[i]).lock()
		if d == nil {
			Request(requests[i]).notifyNow(to, ids[i])
			i++
			continue
		}
		for ; i < len(requests) && Request(requests[i]).Pending() && Request(requests[i]).op.dev == d; i++ {
			if o := Request(requests[i]).op; o.notifies {
				d.signal(to, &Event{ID: ids[i], Err: ErrConsumed}, debt{})
			} else {
				o.notify(to, ids[i])
			}
		}
		d.engine.startTask()
		// The owner of a queue or a handler usually polls. Others wait in their own way.
		if _, handler := to.(Handler); !handler && queueOf(to) == nil && to != nil && !d.attended {
			d.handOver()
		}
		d.lock.Unlock()
	}
}

// notifyNow is Notify for a request that is not pending.
func (r Request) notifyNow(to Completion, id uint64) {
	ev := Event{ID: id}
	var d *device
	if o := r.op; o != nil {
		o.home.lock.Lock()
		if d, ev.Err = o.dev, ErrConsumed; r.ripe() {
			to = o.conclude(&ev, to)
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

// onlyNotifies reports whether a completion is all that is rare about an op in the table.
func (o *op) onlyNotifies() bool {
	return o.to != nil && o.kind == kindReceive && o.watch == nil && o.packet == nil && o.annex == nil && o.charge == nil && !o.berth.Taken()
}

// reportAll is report for such ops, which have succeeded.
func (d *device) reportAll(ops []*op) {
	for len(ops) > 0 {
		home, q, n := ops[0].home, queueOf(ops[0].to), 0
		home.lock.Lock()
		in := d.inlet(q)
		for ; n < len(ops) && ops[n].home == home && queueOf(ops[n].to) == q; n++ {
			o, en := ops[n], in.add()
			en.Status, en.ID, en.Data, en.to = o.status(), o.id, o.buf[:o.size], o.to
			o.rare, o.notifies, o.to, o.id = false, false, nil, 0
			home.put(o)
		}
		home.unlock()
		in.close()
		ops = ops[n:]
	}
}

// report consumes an op that has just ended, for its completion or its whole.
func (o *op) report() {
	d, to, whole, ev := o.dev, o.to, o.whole, Event{ID: o.id}
	o.home.lock.Lock()
	to = o.conclude(&ev, to)
	o.home.unlock()
	if whole != nil {
		whole.partEnded(ev.Err)
	} else {
		d.signal(to, &ev, debt{})
	}
}

// conclude puts o's outcome in an event for a completion, and recycles o, whose
// home is locked. It returns who takes the event.
func (o *op) conclude(ev *Event, to Completion) Completion {
	ev.Status = o.status()
	if o.kind == kindReceive && o.err == nil && to != nil {
		ev.Data, ev.Packet = o.buf[:o.size], o.packet
	} else if o.packet != nil {
		o.packet.Release()
	}
	if to == nil && o.lost != nil { // Close counts it among the undelivered.
		o.lost, o.err = nil, nil
	}
	to = o.afterAnnex(to)
	if ev.Err = o.clear(); ev.Err != nil {
		ev.Count = 0
	}
	o.home.put(o)
	return to
}
