//go:build linux

package mlx5test

import (
	"os"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

// A Node is a device that this process has opened.
type Node struct {
	*Device
	local *local
}

// NewNode opens a device for this process.
func (f *Fabric) NewNode() *Node {
	l := &local{fabric: f}
	return &Node{f.Attach(l), l}
}

// Map implements [uverbs.Node].
func (n *Node) Map(offset uint64, size int) ([]byte, error) {
	var page []byte
	err := n.MapPage(offset, size, func() uint64 {
		var err error
		page, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		require.NoError(n.t, err)
		return provider.Address(page)
	})
	return page, err
}

// Close implements [uverbs.Node].
func (n *Node) Close() error {
	n.Detach()
	for _, fd := range n.local.pipes {
		unix.Close(fd)
	}
	return nil
}

// local is this process.
type local struct {
	fabric *Fabric
	pipes  []int
}

func (*local) Read(addr uint64, into []byte)  { load(addr, into) }
func (*local) Write(addr uint64, from []byte) { store(addr, from) }

func (l *local) Events() (uint32, func([]byte)) {
	var ends [2]int
	require.NoError(l.fabric.t, os.NewSyscallError("pipe2", unix.Pipe2(ends[:], unix.O_CLOEXEC)))
	l.pipes = append(l.pipes, ends[1])
	// A write fails only if nobody listens any more.
	return uint32(ends[0]), func(record []byte) { _, _ = unix.Write(ends[1], record) }
}

// Open has a provider open the node, and sees to it that [Device.Trap] follows
// each of its doorbells.
func (n *Node) Open(open func(uverbs.Node, uint8, provider.Notify) (provider.Adapter, error), notify provider.Notify) (provider.Adapter, error) {
	a, err := open(n, 1, notify)
	if err != nil {
		return nil, err
	}
	return n.Watch(a), nil
}

// Watch returns a, with [Device.Trap] after each call that rings a doorbell.
func (d *Device) Watch(a provider.Adapter) provider.Adapter { return watchedAdapter{a, d} }

type watchedAdapter struct {
	provider.Adapter
	device *Device
}

func (a watchedAdapter) NewQueues(completions, receives int) (provider.Queues, error) {
	q, err := a.Adapter.NewQueues(completions, receives)
	if err != nil {
		return nil, err
	}
	return watchedQueues{q, a.device}, nil
}

type watchedQueues struct {
	provider.Queues
	device *Device
}

func (q watchedQueues) Arm() error {
	defer q.device.Trap()
	return q.Queues.Arm()
}

func (q watchedQueues) NewQP(tag uint32, depth, inline int) (provider.QP, error) {
	qp, err := q.Queues.NewQP(tag, depth, inline)
	if err != nil {
		return nil, err
	}
	return watchedQP{qp, q.device}, nil
}

type watchedQP struct {
	provider.QP
	device *Device
}

func (q watchedQP) Ring() error {
	defer q.device.Trap()
	return q.QP.Ring()
}
