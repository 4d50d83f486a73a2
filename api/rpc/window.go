package rpc

import (
	"context"
	"slices"
	"sync/atomic"
)

// Flow control. A call takes a share of its sender's window for the target, until
// its handler has ended. So the target can always take what arrives, and start it.
//
// Handlers that wait for windows could hold each other's. So at each depth, one call
// by a handler may overdraw a full window. The deepest call that waits then waits
// only for handlers whose own calls are deeper, and do not wait.
const (
	// callCost is what a call takes of a window, apart from its bytes: the least stack
	// of a handler that blocks.
	callCost = 2 << 10
	// budget is divided into a rank's windows, within these limits. Wider ones only
	// make longer queues, which leave the caches.
	budget                    = 8 << 20
	leastWindow, widestWindow = 64 * callCost, 2048 * callCost
	// A receipt goes back for this share of a window.
	receiptShare = 8
)

func windowFor(ranks int) int64 {
	return int64(min(max(budget/max(ranks, 1), leastWindow), widestWindow))
}

// costOf returns a call's share of a window. No call fills one alone, so a second
// large one can travel while the first runs, and small ones can pass it.
func (n *Node) costOf(data []byte, parts [][]byte) int {
	cost := callCost + len(data)
	for _, part := range parts {
		cost += len(part)
	}
	return min(cost, int(n.window/2))
}

// A peer is what a node knows of a rank. The node's mu guards what is not atomic.
type peer struct {
	// load is the cost of the calls to it that are not known to have ended.
	load atomic.Int64
	// abandoned counts those among them whose callers have left.
	abandoned atomic.Int32
	watched   atomic.Bool
	// lines holds the calls that wait, by depth. Depths above zero are present while
	// they have an overdraft.
	lines map[uint32][]*applicant
	// lost is why it cannot be reached.
	lost error

	// owed is the cost of its calls that have ended here, unknown to it.
	owed int
	// origin is the context of its last call.
	origin *origin
}

// An applicant is a call that waits for a share of a window.
type applicant struct {
	waiter
	receipt
}

// limit returns the load from which calls of a depth wait. Handlers get more, so
// that a flood from outside leaves them room.
func (n *Node) limit(depth uint32) int64 {
	if depth > 0 {
		return 2 * n.window
	}
	return n.window
}

// admit waits for a share of p's window, and returns what will give it back.
func (n *Node) admit(ctx context.Context, p *peer, cost int, depth uint32) (receipt, error) {
	if p.load.Add(int64(cost))-int64(cost) < n.limit(depth) || depth == 0 && inHandler() {
		return receipt{cost: cost}, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if p.lost != nil {
		return receipt{}, p.lost
	}
	if _, overdrawn := p.lines[depth]; !overdrawn {
		if p.lines == nil {
			p.lines = map[uint32][]*applicant{}
		}
		if p.lines[depth] = nil; depth > 0 {
			return receipt{cost, depth}, nil
		}
	}
	a := &applicant{receipt: receipt{cost: cost}}
	p.lines[depth] = append(p.lines[depth], a)
	n.release(p, a.receipt)
	if n.await(ctx, &a.waiter); !a.done {
		p.lines[depth] = slices.DeleteFunc(p.lines[depth], func(other *applicant) bool { return other == a })
		return receipt{}, ended(ctx)
	}
	return a.receipt, a.err
}

// release gives back a share of p's window, and admits the calls that then fit.
func (n *Node) release(p *peer, r receipt) {
	p.load.Add(-int64(r.cost))
	if depth := r.overdraft; depth > 0 {
		if line := p.lines[depth]; len(line) > 0 {
			line[0].overdraft = depth
			n.grant(p, depth)
		} else {
			delete(p.lines, depth)
		}
	}
	if len(p.lines) == 0 || p.load.Load() >= n.limit(1) {
		return
	}
	for depth := range p.lines {
		for len(p.lines[depth]) > 0 && p.load.Load() < n.limit(depth) {
			n.grant(p, depth)
		}
	}
	if len(p.lines[0]) == 0 {
		delete(p.lines, 0)
	}
}

// grant admits the first call that waits at a depth.
func (n *Node) grant(p *peer, depth uint32) {
	line := p.lines[depth]
	a := line[0]
	line[0], p.lines[depth] = nil, line[1:]
	p.load.Add(int64(a.cost))
	n.resolve(&a.waiter, nil)
}

// shut fails the calls that wait for p's window, and reports false if p was lost before.
func (p *peer) shut(n *Node, err error) bool {
	if p.lost != nil {
		return false
	}
	for _, line := range p.lines {
		for _, a := range line {
			n.resolve(&a.waiter, err)
		}
	}
	p.lost, p.lines = err, nil
	return true
}

// owe notes that a one-way call of p's has ended, and returns a receipt if one is due.
func (n *Node) owe(p *peer, cost int, h header) (r receipt, due bool) {
	if p.owed += cost; !h.overdraft && int64(p.owed) < n.window/receiptShare {
		return r, false
	}
	if r.cost, p.owed = p.owed, 0; h.overdraft {
		r.overdraft = h.depth
	}
	return r, true
}
