//go:build linux

package verbs

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// maxOutage is how long the port may be down before all connections fail. A
// sender finds out by itself, but a receiver would wait for ever.
const maxOutage = 3 * time.Second

var (
	errPortDown = errors.New("the link is down")
	errFatal    = errors.New("the adapter reports a fatal error")
)

// handle acts on an asynchronous event.
func (d *device) handle(e provider.Event) {
	switch e.Kind {
	case provider.DeviceFailed, provider.CompletionQueueFailed, provider.ReceiveQueueFailed:
		d.failAll(fmt.Errorf("%w (event %d)", errFatal, e.Kind))
	case provider.QPFailed:
		d.fail(d.conn(int(e.Subject)), fmt.Errorf("%w (event %d)", errFatal, e.Kind))
	case provider.QPInvalidRequest, provider.QPAccessRefused:
		d.fail(d.conn(int(e.Subject)), fmt.Errorf("the peer attempted %w", transport.ErrAccess))
	case provider.PortDown:
		if e.Subject == uint32(d.port.Number) {
			d.portDown()
		}
	case provider.PortUp:
		if e.Subject == uint32(d.port.Number) {
			d.portUp()
		}
	}
}

func (d *device) portDown() {
	if d.outage != nil {
		return
	}
	var outage *time.Timer
	expire := func() {
		if d.outage == outage {
			d.failAll(errPortDown)
		}
	}
	outage = time.AfterFunc(maxOutage, func() { d.later(expire) })
	d.outage = outage
}

func (d *device) portUp() {
	if d.outage != nil {
		d.outage.Stop()
		d.outage = nil
	}
}

// fail stops posts to c, and has Poll report it. The first cause stands, unless
// it is only a symptom and a better one follows in time.
func (d *device) fail(c *conn, err error) {
	if c.err == nil {
		c.err, c.open = err, false
		c.drained = d.reaped + uint64(d.plan.completions+pollBatch)
		d.failing = append(d.failing, c)
		d.Wake()
	} else if symptom(c.err) && !symptom(err) {
		c.err = err
	}
}

// symptom reports whether err can follow from any failure of a queue pair. Some
// drivers answer EINVAL to a post on one that has failed.
func symptom(err error) bool {
	return errors.Is(err, errPeerLeft) || errors.Is(err, provider.Flushed) || errors.Is(err, unix.EINVAL)
}

// failAll fails every connection, present and future.
func (d *device) failAll(err error) {
	if d.broken != nil {
		return
	}
	d.broken = err
	for c := range d.conns.All() {
		d.fail(c, err)
	}
}

// reportFailures takes down the failed connections whose last messages have
// been delivered. Destroying a queue pair may discard those that have not.
func (d *device) reportFailures(h transport.Handler) {
	failing := d.failing
	d.failing = nil // The handler may add to it.
	empty := !d.fetch()
	for _, c := range failing {
		if empty || d.reaped >= c.drained {
			d.takeDown(c, h)
		} else {
			d.failing = append(d.failing, c)
		}
	}
}

// takeDown reports c's end. Its share of the receive queue stays there.
func (d *device) takeDown(c *conn, h transport.Handler) {
	err := d.describe(errors.Join(c.err, c.destroy()))
	if c.stream != nil {
		farewell(c.stream, err)
	}
	d.retire(c, c.next, err, h)
	if t := c.partial; c.hasPartial {
		c.partial, c.hasPartial = transport.Transfer{}, false
		h.Finished(t.Token, err)
	}
	h.Down(c.peer, err)
}

// describe names the port at which err arose, and what may help.
func (d *device) describe(err error) error {
	switch {
	case errors.Is(err, provider.RemoteAccess), errors.Is(err, provider.InvalidRequest):
		err = fmt.Errorf("%w: %w", transport.ErrAccess, err)
	case errors.Is(err, errPortDown):
	case !d.port.Up():
		err = fmt.Errorf("%w: %w", errPortDown, err)
	case errors.Is(err, provider.RetryExceeded), errors.Is(err, unix.ETIMEDOUT),
		errors.Is(err, unix.ENETUNREACH), errors.Is(err, unix.EHOSTUNREACH):
		err = fmt.Errorf("%w; check the fabric, or set GOMPI_VERBS_DEVICE or GOMPI_VERBS_GID_INDEX to a port and address that reach the peer", err)
	}
	return fmt.Errorf("%s: %w", d.port, err)
}
