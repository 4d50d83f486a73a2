package rpc

// SetWindow narrows the windows of a new node to a number of calls with no argument.
func (n *Node) SetWindow(calls int) { n.window = int64(calls * (callCost + headerSize)) }

// Holdings counts what a node keeps for calls. Debt is the cost of those it has made,
// less that of those it has served, whose ends have not been reported.
func (n *Node) Holdings() (calls int, debt int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	calls = len(n.slots) - 1 - len(n.freeSlots) + n.parked + n.woken
	for i := range n.peers {
		p := &n.peers[i]
		calls += int(p.abandoned.Load())
		for depth, line := range p.lines {
			calls += len(line) + min(int(depth), 1)
		}
		debt += p.load.Load() - int64(p.owed)
	}
	return calls, debt
}
