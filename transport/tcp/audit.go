package tcp

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/transport"
)

// An auditor finds connections to hosts that have stopped answering.
//
// Keep-alive probes cover only idle connections: one with data on its way would
// retransmit for a quarter of an hour. TCP_USER_TIMEOUT cannot bound that, since it
// also ends a connection to a living peer that is stopped with its buffers full.
type auditor struct {
	// silence is the limit, or zero if there are no audits.
	silence time.Duration
	timer   *time.Timer
	due     atomic.Bool
}

// auditsPerSilence bounds how late a silence is noticed.
const auditsPerSilence = 8

// scheduleAudit sees to it that a later Poll calls audit.
func (d *device) scheduleAudit() {
	if a := &d.auditor; a.silence > 0 && a.timer == nil {
		a.timer = time.AfterFunc(a.silence/auditsPerSilence, func() {
			a.due.Store(true)
			d.poller.wake()
		})
	}
}

// audit drops the connections that have been silent for too long.
func (d *device) audit(h transport.Handler) (dropped bool) {
	a := &d.auditor
	a.due.Store(false)
	a.timer = nil
	for c := range d.conns.All() {
		if c.open() && c.socket.unansweredFor() > a.silence {
			d.drop(c, fmt.Errorf("its host has not answered for %v", a.silence), h)
			dropped = true
		}
	}
	d.scheduleAudit()
	return dropped
}

func (a *auditor) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.due.Store(false)
}
