package progress

import (
	"errors"
	"maps"
	"time"
)

// A closing rank takes no more messages, and says bye on each of its links, in
// order behind all that it has sent. It serves its peers until each has answered
// that none of its messages is waiting, or has closed too. Ranks that it has no
// link to hear of it on the control channel.

// farewell is a link's part in closing.
type farewell struct {
	// byes, if not zero, is the number of links on which this rank says bye to
	// the peer. saidBye is set once it has on this one, and answered after that.
	byes              uint64
	saidBye, answered bool
	// owesAnswer is set from the peer's bye until this rank's answer.
	owesAnswer bool
	// delivered is how many eager messages the peer has reported as received.
	delivered uint64
}

// Close leaves the job. It fails the receives that have not been matched, and
// serves the other ranks until each send of this one has been received or its
// destination has closed. It reports the job's failure, or else the messages that
// were not delivered, by an [UndeliveredError] in a [PeerError] for each
// destination, and the first error that had no completion to go to. Later calls
// return the same. It does not wait for handlers that are due.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	if e.meter != nil {
		e.meter.Stop()
	}
	closed, leftovers := localCause(ErrClosed), e.leftovers()
	e.mu.Lock()
	failed := e.halt != nil
	if !failed {
		e.halt = closed
	}
	e.mu.Unlock()
	e.trouble.Store(allScopes)
	e.late.await()
	if !failed {
		e.sayBye()
	}
	for _, d := range e.allDevices() {
		select {
		case <-d.settled:
		case <-e.ctx.Done():
		}
	}

	undelivered := e.undelivered()
	e.mu.RLock()
	why := e.halt
	e.mu.RUnlock()
	e.reportNoise()
	err := errors.Join(e.leaveJob(why))
	e.unwatch()
	e.workers.Wait()
	e.endNoise()
	e.end(closed.in(e.rank, "run"))
	exposed := e.repossessAll()
	err = errors.Join(err, e.packets.Close(), e.heap.Close())
	if e.ExitCode() != 0 {
		return errors.Join(e.haltError("close"), exposed)
	}
	if unheard := e.firstUnheard.Load(); unheard != nil {
		err = errors.Join(*unheard, err)
	}
	return errors.Join(leftovers, undelivered, err)
}

func (e *Engine) sayBye() {
	// Links that peers open from here on carry no message that was received.
	var links []*link
	count := map[int]uint64{}
	e.eachDevice(func(d *device) {
		d.closing = true
		d.sweep(stranded)
		d.turnAwayAll()
		for _, l := range d.used {
			links = append(links, l)
			count[l.rank]++
		}
	})
	e.announceClosing(maps.Keys(count))
	e.countBye(e.rank, 0)
	e.eachDevice(func(d *device) {
		for _, l := range links {
			if l.dev == d {
				l.byes = count[l.rank]
			}
		}
		d.counted = true
		d.leave()
		d.handOver()
	})
}

// leave says the byes that are due, and notes when the device has settled.
func (d *device) leave() {
	if !d.counted {
		return
	}
	settled := true
	for _, l := range d.used {
		if l.owesAnswer {
			l.answerBye()
		}
		// A bye tells the peer that its unclaimed offers are void, so it comes
		// after the last word on the claimed ones.
		if l.byes > 0 && !l.saidBye && l.inbound == 0 {
			l.saidBye = true
			l.post(control(verbBye, l.taken, l.byes), nil)
		}
		l.loopBack()
		gone := l.down && d.engine.peers[l.rank].closed.Load()
		heard := gone && !l.hasSends() || l.idle() && (l.byes == 0 || l.answered)
		settled = settled && heard && l.inbound+l.outbound == 0
	}
	if settled {
		select {
		case <-d.settled:
		default:
			close(d.settled)
		}
	}
}

func (l *link) heardBye(delivered, byes uint64) {
	l.delivered, l.owesAnswer = delivered, true
	l.part()
	l.answerBye()
	l.dev.engine.countBye(l.rank, byes)
}

// countBye counts a rank's bye on one of its links, or its notice if links is
// zero. The rank has closed when all have come: the links' behind its messages,
// the notice behind its revocations.
func (e *Engine) countBye(rank int, links uint64) {
	e.mu.Lock()
	p := &e.peers[rank]
	p.byes, p.links = p.byes+1, max(p.links, uint32(links))
	complete := p.links > 0 && p.byes == p.links+1
	e.mu.Unlock()
	if complete {
		e.peerClosed(rank)
	}
}

func (l *link) answerBye() {
	if l.carried == 0 && (l.waiting == 0 || l.dev.closing) {
		l.owesAnswer = false
		l.post(control(verbByeBack, l.taken, 0), nil)
	}
}

// peerClosed notes that all of a closed rank's messages have arrived.
func (e *Engine) peerClosed(rank int) {
	e.peers[rank].closed.Store(true)
	e.trouble.Store(allScopes)
	e.requestSweep()
}

// desertionCheck is the period of failDeserted, once a rank has closed.
const desertionCheck = time.Second

// failDeserted fails the receives from any source that somebody has been waiting
// for since the last check, although all other members have closed. The delay
// leaves time for a message from this rank to itself.
func (e *Engine) failDeserted() {
	e.eachDevice(func(d *device) {
		d.sweep(func(r *op) *cause {
			if r.entry.Key.Source != Any || r.watch == nil || len(r.watch.sleepers) == 0 && r.watch.done == nil {
				return nil
			}
			why := r.ch.allDeparted()
			if !r.watch.deserted {
				r.watch.deserted = why != nil
				return nil
			}
			return why
		})
	})
}

// allDeparted returns nil unless the channel has other members, all closed.
func (c *Channel) allDeparted() (why *cause) {
	for member := range c.group.Members {
		if member == c.group.Rank {
			continue
		}
		if why = c.departed(member); why == nil {
			return nil
		}
	}
	return why
}

// undelivered reports the messages that their destinations did not receive.
func (e *Engine) undelivered() (err error) {
	missing := map[int]int{}
	e.eachDevice(func(d *device) {
		for _, l := range d.used {
			missing[l.rank] += int(l.sent - l.delivered)
		}
	})
	for rank := range e.peers {
		if n := missing[rank] + int(e.peers[rank].lost.Load()); n > 0 {
			err = errors.Join(err, &PeerError{Rank: e.rank, Peer: rank, Op: "close", Err: &UndeliveredError{n}})
		}
	}
	return err
}
