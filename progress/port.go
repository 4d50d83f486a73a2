package progress

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport"
)

// A port is a device's endpoint on one back end.
type port struct {
	transport.Device
	limits     transport.Limits
	thresholds Thresholds
}

func (e *Engine) newPort(d transport.Device) *port {
	limits, eager := d.Limits(), e.settings.EagerLimit
	switch {
	case eager != settings.Auto:
	case e.sharesCores && limits.HostCopies: // Each step of a handshake would switch processes.
		eager = limits.Send
	default:
		eager = limits.Eager
	}
	eager = min(eager, limits.Send, maxEager)
	return &port{d, limits, Thresholds{Inline: min(limits.Inline, eager), Eager: eager}}
}

// eagerBelow is the first size that takes a rendezvous.
func (p *port) eagerBelow() int {
	if p.thresholds.Eager == 0 {
		return 0
	}
	return p.thresholds.Eager + 1
}

// A poller is the part of [transport.Device] that concerns no one peer.
type poller interface {
	Poll(transport.Handler) bool
	Arm() bool
	Sleep(time.Duration)
	Wake()
	Close() error
}

// newDevice starts the ports, one per network, as the rank's device of that index.
func (e *Engine) newDevice(index int, ports []transport.Device) *device {
	d := &device{engine: e, table: e.table, port: ports[0], endpoint: e.endpoint(e.rank, index), settled: make(chan struct{})}
	d.ops = make([]opList, runtime.GOMAXPROCS(0))
	d.rest, d.handlers = make(chan struct{}, 1), map[uint64]*handlerSet{}
	if len(ports) > 1 {
		far := &farPort{Device: ports[1]}
		d.port, ports[1] = &portPair{near: ports[0], far: far, paced: far.Limits().DearPolls, crowded: e.crowded}, far
	}
	// Late devices are not known yet, so ports provide for a guess. They mostly
	// talk to each other.
	const spareLinks, lateLinks = 32, 256
	most := e.endpoints + spareLinks
	if e.isLate(d.endpoint) {
		most = max(most, lateLinks)
	}
	for i, p := range ports {
		if e.meter != nil {
			p = &meteredPort{p, d}
		}
		d.ports = append(d.ports, e.newPort(p))
		d.eagerBelow = max(d.eagerBelow, d.ports[i].eagerBelow())
		p.Start(d.endpoint, transport.Peers{Bound: MaxDevices * len(e.peers), Most: most, Address: e.address})
	}
	return d
}

// launch starts the device's goroutines.
func (d *device) launch() {
	d.lock.Lock()
	d.setMode(d.engine.settings.Progress)
	d.lock.Unlock()
	d.engine.workers.Go(d.serve)
	if pair, ok := d.port.(*portPair); ok {
		d.engine.workers.Go(func() { d.serveFar(pair) })
	}
}

// serveFar sleeps on the far port while serve sleeps on the near one. It delivers
// what woke it, and leaves the rest to serve.
func (d *device) serveFar(p *portPair) {
	for stopped := false; !stopped; {
		p.far.Sleep(0)
		d.lock.Lock()
		if p.far.gap, stopped = 0, d.stopped != nil; !d.resting() {
			d.step()
		}
		d.lock.Unlock()
		p.near.Wake()
	}
}

// A portPair polls the two ports of a device in a job that spans hosts.
//
// If the far port's polls are dear, they are spaced out while only the near port
// is busy: the gap doubles whenever the near port has moved since the last one.
// Any traffic on the far port closes it, and so does a quiet of longestGap.
type portPair struct {
	near  transport.Device
	far   *farPort
	paced bool
	// crowded is set if callers yield between polls, which may then be far apart.
	crowded bool
	// slept is set when a sleep ends, which makes a far poll due.
	slept atomic.Bool

	nearMoved bool
	// guessed is the time since the clock was read, by pollTime.
	guessed time.Duration
	// While there is a gap, polledAt is the last far poll, and movedAt the last
	// that followed a move of the near port.
	polledAt, movedAt time.Duration
}

const (
	shortestGap, longestGap = 500 * time.Nanosecond, 16 * time.Microsecond
	// pollTime is a generous guess at one poll. The clock is not read within a gap
	// until its polls may have filled it.
	pollTime = 125 * time.Nanosecond
)

func (p *portPair) Poll(h transport.Handler) bool {
	moved := p.near.Poll(h)
	p.nearMoved = p.nearMoved || moved
	far := p.far
	if far.gap > 0 && !p.due() {
		return moved
	}
	if p.slept.Load() {
		p.slept.Store(false)
	}
	posted := far.posted
	far.posted = false
	farMoved := far.Poll(h)
	switch {
	case !p.paced || farMoved || posted || far.posted:
		far.gap = 0
	case p.nearMoved:
		p.polledAt = proc.Now()
		p.movedAt, far.gap = p.polledAt, min(max(2*far.gap, shortestGap), longestGap)
	case far.gap > 0:
		if p.polledAt = proc.Now(); p.polledAt-p.movedAt >= longestGap {
			far.gap = 0
		}
	}
	p.nearMoved = false
	return moved || farMoved
}

// due reports whether the gap is over.
func (p *portPair) due() bool {
	if p.guessed += pollTime; p.guessed < p.far.gap && !p.crowded {
		return p.slept.Load()
	}
	p.guessed = 0
	return p.slept.Load() || proc.Now()-p.polledAt >= p.far.gap
}

func (p *portPair) Arm() bool {
	p.far.gap = 0
	return p.near.Arm() && p.far.Arm()
}

func (p *portPair) Sleep(timeout time.Duration) {
	p.near.Sleep(timeout)
	p.slept.Store(true)
}

func (p *portPair) Wake()        { p.near.Wake() }
func (p *portPair) Close() error { return errors.Join(p.near.Close(), p.far.Close()) }

// A farPort notes its posts for its pair.
type farPort struct {
	transport.Device
	gap    time.Duration
	posted bool
}

func (f *farPort) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	f.gap, f.posted = 0, true
	return f.Device.Send(peer, h, payload, more)
}

func (f *farPort) Post(t transport.Transfer) transport.Status {
	f.gap, f.posted = 0, true
	return f.Device.Post(t)
}
