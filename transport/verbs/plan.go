//go:build linux

package verbs

import "github.com/gompi/gompi/transport/verbs/internal/provider"

const (
	// Send queues are shorter the more peers there are, so that together they
	// hold about totalDepth requests.
	minDepth, maxDepth, totalDepth = 8, 128, 8 << 10
)

// A plan sizes a device's queues so that none can overflow. When a queue pair
// fails, even its unsignalled requests complete, so the completion queue has
// room for all requests and all receives at once.
type plan struct {
	conns       int // How many peers can be served.
	depth       int // Of each send queue; a power of two.
	spare       int // How many receive buffers may go to widen windows.
	receives    int
	completions int
}

// newPlan serves as many of the peers, and of the spare buffers, as the adapter
// has room for.
func newPlan(a provider.Attributes, peers, spare int) plan {
	p := plan{depth: maxDepth, spare: min(spare, a.MaxReceives/2, a.MaxCompletions/4)}
	room := a.MaxCompletions - p.spare
	for p.depth > minDepth && (p.depth > a.MaxDepth || peers*p.depth > totalDepth || peers*(p.depth+connBuffers) > room) {
		p.depth /= 2
	}
	if p.depth <= a.MaxDepth {
		p.conns = min(peers, a.MaxPairs, (a.MaxReceives-p.spare)/connBuffers, room/(p.depth+connBuffers))
	}
	p.receives = p.conns*connBuffers + p.spare
	p.completions = p.receives + p.conns*p.depth
	return p
}
