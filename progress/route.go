package progress

import (
	"fmt"

	"github.com/gompi/gompi/internal/proc"
)

// A message and every receive that could take it must meet on one device, and
// messages that keep their order must share a link. So a member's device follows
// from the channel's lane or its own place, and those parts of an envelope that no
// receive leaves open.

// An Assertion is a set of things that a channel's users do without, each of which
// lets its traffic spread further over a rank's devices.
type Assertion uint8

const (
	// NoAnySource says that every receive names its source. Peers spread.
	NoAnySource Assertion = 1 << iota
	// NoAnyTag says that every receive names its tag. Tags spread.
	NoAnyTag
	// AllowOvertaking says that messages may arrive in any order. Each leaves by the
	// device of its sender's processor.
	AllowOvertaking
)

// WithAssertions returns the channel with these assertions. All members must make the same
// ones before they use it. A receive that breaks one fails with [ErrArgument].
func (c *Channel) WithAssertions(a Assertion) Channel {
	view := *c
	view.asserted = a
	view.seat()
	return view
}

// seat works out what follows from the channel's group and assertions.
func (c *Channel) seat() {
	g := &c.group
	c.dev, c.routed = c.engine.deviceAt(c.endpoint(g.Rank)), c.asserted != 0 || g.Width() > 1
	if g.Width() > 1 {
		c.rhythm = new(rhythm)
		if e := c.engine; !e.seated.Load() {
			e.seated.Store(true)
		}
	}
}

// broken returns the error of a receive that breaks an assertion, or nil.
func (c *Channel) broken(source, tag int) *cause {
	switch {
	case source == Any && c.asserted&NoAnySource != 0:
		return localCause(fmt.Errorf("%w: NoAnySource was asserted", ErrArgument))
	case tag == Any && c.asserted&NoAnyTag != 0:
		return localCause(fmt.Errorf("%w: NoAnyTag was asserted", ErrArgument))
	}
	return nil
}

// deviceAt returns the device of one of this rank's endpoints.
func (e *Engine) deviceAt(endpoint int) *device {
	return e.allDevices()[uint32(endpoint)/uint32(len(e.peers))]
}

// laneEndpoint returns the device that a member's rank has for a lane.
func (c *Channel) laneEndpoint(member int, lane uint32) int {
	e, rank := c.engine, int(c.group.Members[member])
	if n := e.peers[rank].devices; lane >= n {
		lane %= n
	}
	return e.endpoint(rank, int(lane))
}

// endpoint returns the device on which a member has the channel, apart from what
// assertions spread.
func (c *Channel) endpoint(member int) int { return c.shifted(member, 0) }

// shifted is endpoint, some lanes further on if the member shares its devices.
func (c *Channel) shifted(member int, lanes uint32) int {
	if c.group.placement == nil {
		return c.laneEndpoint(member, c.lane+lanes)
	}
	p := &c.group.places[member]
	if p.pinned || lanes == 0 {
		return int(p.endpoint)
	}
	return c.laneEndpoint(member, p.slot+lanes)
}

// shift returns how many lanes the assertions move a member's traffic with a peer.
func (c *Channel) shift(peer, tag int) (lanes uint32) {
	if c.asserted&NoAnySource != 0 {
		lanes = uint32(peer)
	}
	if c.asserted&NoAnyTag != 0 {
		lanes += uint32(tag)
	}
	return lanes
}

// receiver returns the device of a receive.
func (c *Channel) receiver(source, tag int) *device {
	if c.asserted == 0 {
		return c.dev
	}
	return c.spread(source, tag)
}

func (c *Channel) spread(peer, tag int) *device {
	return c.engine.deviceAt(c.shifted(c.group.Rank, c.shift(peer, tag)))
}

// sender returns the device of a send, whose destination need not be valid.
func (c *Channel) sender(dest, tag int) *device {
	if uint(dest) >= uint(len(c.group.Members)) {
		return c.dev
	}
	d, _, _ := c.route(dest, tag)
	return d
}

// route returns the device that a message leaves by, and the endpoint and scope
// that it goes to. Within a rank, it takes its destination's loop.
func (c *Channel) route(dest, tag int) (d *device, endpoint int, scope uint64) {
	e, g := c.engine, &c.group
	endpoint, scope = c.shifted(dest, c.shift(g.Rank, tag)), c.base+g.place(dest).offset()
	switch {
	case int(g.Members[dest]) == e.rank:
		d = e.deviceAt(endpoint)
	case c.asserted&AllowOvertaking != 0:
		d = e.deviceAt(c.shifted(g.Rank, uint32(proc.ID())))
	default:
		d = c.receiver(dest, tag)
	}
	return d, endpoint, scope
}
