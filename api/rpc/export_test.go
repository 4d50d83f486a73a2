package rpc

// SetWindow narrows the windows of a new node to a number of calls with no argument.
func (n *Node) SetWindow(calls int) { n.window = int64(calls * (callCost + headerSize)) }
