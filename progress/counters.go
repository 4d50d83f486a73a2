package progress

import (
	"maps"
	"slices"

	"github.com/gompi/gompi/profile"
	"github.com/gompi/gompi/transport"
)

// Counters returns the rank's so far. They count with or without a profile.
func (e *Engine) Counters() profile.Counters {
	sum := profile.Counters{Steals: e.packets.Steals(), Sleeps: e.sleeps.Load()}
	for _, d := range e.allDevices() {
		d.lock.Lock()
		sum.Retries, sum.Backlog, sum.Unexpected = sum.Retries+d.retries, sum.Backlog+d.delayed, sum.Unexpected+d.unexpected
		d.lock.Unlock()
	}
	return sum
}

// Copied tells the profile that the caller has written to and read from a member's
// memory, which it has from [Channel.Map].
func (c *Channel) Copied(member, written, read int) {
	if c.engine.meter != nil {
		c.copied(member, written, read)
	}
}

func (c *Channel) copied(member, written, read int) {
	t := c.engine.meter.Peer(int(c.group.Members[member]))
	t.Sent.Add(int64(written))
	t.Read.Add(int64(read))
}

// A meteredPort counts messages as its back end takes them. Links have none unless the
// job is recorded, and so pay nothing.
type meteredPort struct {
	transport.Device
	dev *device
}

func (p *meteredPort) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	status := p.Device.Send(peer, h, payload, more)
	if status != transport.Retry {
		p.dev.links.Get(peer).countMessage(h, payload)
	}
	return status
}

// backEnd returns a port without the engine's wrappers.
func backEnd(port transport.Device) transport.Device {
	switch wrapper := port.(type) {
	case *meteredPort:
		return backEnd(wrapper.Device)
	case *farPort:
		return wrapper.Device
	}
	return port
}

// countMessage counts a message by its envelope, however its bytes will move.
func (l *link) countMessage(h transport.Header, payload []byte) {
	switch v := verbOf(h); {
	case h.A == clockScope:
	case v == verbEager, v == verbActive:
		l.traffic.Message(len(payload))
	case v == verbOffer:
		_, size, _ := (*body)(payload).fields()
		l.traffic.Message(int(size))
	}
}

// countOrder counts a one-sided operation that is starting.
func (l *link) countOrder(a action, size int, parts [][]byte) {
	switch t := l.traffic; a {
	case actMessage:
		for _, part := range parts {
			size += len(part)
		}
		t.Message(size)
	case actGet:
		t.Read.Add(int64(size))
	default:
		t.Sent.Add(int64(size))
	}
}

// retransmits returns how many segments have been sent again, by rank.
func (e *Engine) retransmits() map[int]int64 {
	counts := map[int]int64{}
	for _, d := range e.allDevices() {
		d.lock.Lock()
		for _, l := range d.used {
			if r, ok := backEnd(l.port).(transport.Retransmitter); ok && !l.loop {
				counts[l.rank] += r.Retransmits(l.endpoint)
			}
		}
		d.lock.Unlock()
	}
	return counts
}

// readPorts returns the counters of the rank's RDMA ports, by their names.
func (e *Engine) readPorts() map[string]map[string]uint64 {
	ports := map[string]map[string]uint64{}
	for _, d := range e.devices {
		for _, p := range d.ports {
			if a, ok := backEnd(p.Device).(transport.Adapter); ok && ports[a.PortName()] == nil {
				ports[a.PortName()] = a.PortCounters()
			}
		}
	}
	return ports
}

// portGrowth returns what has grown between two readings.
func portGrowth(before, after map[string]map[string]uint64) (ports []profile.Port) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		growth := map[string]uint64{}
		for counter, n := range after[name] {
			if was, known := before[name][counter]; known && n > was {
				growth[counter] = n - was
			}
		}
		ports = append(ports, profile.Port{Name: name, Counters: growth})
	}
	return ports
}
