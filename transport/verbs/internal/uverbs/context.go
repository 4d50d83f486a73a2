//go:build linux

// Package uverbs issues the kernel's RDMA commands, which are the same for all
// drivers. It knows no driver's queues: a provider passes what its driver adds
// to a command as [Private], and maps the queues itself.
//
// A Context is safe for concurrent use. Each of its objects has one user at a time.
package uverbs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// Private holds a driver's own part of a command, and room for its part of the
// response.
type Private struct{ In, Out []byte }

// A Context is an open device with one protection domain. It implements all of
// [provider.Adapter] but NewQueues.
type Context struct {
	node       Node
	driver     uint32
	pd         uint32
	attributes provider.Attributes
	notify     provider.Notify
	closeAsync func()
}

// A Driver is what opening a device needs to know of its kernel driver.
type Driver struct {
	// ID is from enum rdma_driver_id. The kernel refuses any but the device's.
	ID uint32
	// Context and PD go with the commands that create those.
	Context, PD Private
}

// Open opens a port of node, which it takes over even if it fails.
func Open(node Node, port uint8, driver Driver, notify provider.Notify) (*Context, error) {
	c := &Context{node: node, driver: driver.ID, notify: notify}
	if err := c.init(port, driver); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Context) init(port uint8, driver Driver) (err error) {
	var context getContextResp
	if err := c.invoke(cmdGetContext, Bytes(&bare{}), Bytes(&context), driver.Context); err != nil {
		return fmt.Errorf("create context: %w", err)
	}
	var event asyncEventDesc
	c.closeAsync, err = watch(int(context.AsyncFD), Bytes(&event), func() {
		c.notify(provider.Event{Kind: provider.EventKind(event.EventType), Subject: uint32(event.Element)})
	})
	if err != nil {
		return err
	}

	var pd allocPDResp
	if err := c.invoke(cmdAllocPD, Bytes(&bare{}), Bytes(&pd), driver.PD); err != nil {
		return fmt.Errorf("create protection domain: %w", err)
	}
	c.pd = pd.PDHandle

	var d queryDeviceResp
	if err := c.invoke(cmdQueryDevice, Bytes(&bare{}), Bytes(&d), Private{}); err != nil {
		return fmt.Errorf("query device: %w", err)
	}
	var p queryPortResp
	if err := c.invoke(cmdQueryPort, Bytes(&queryPort{PortNum: port}), Bytes(&p), Private{}); err != nil {
		return fmt.Errorf("query port: %w", err)
	}
	c.attributes = provider.Attributes{
		MaxPairs: int(d.MaxQP), MaxDepth: int(d.MaxQPWr),
		MaxCompletions: int(d.MaxCQE), MaxReceives: int(d.MaxSRQWr),
		MaxReadsOut: int(d.MaxQPInitRdAtom), MaxReadsIn: int(d.MaxQPRdAtom),
		Atomics: provider.Atomicity(d.AtomicCap), MaxRegion: d.MaxMRSize, MaxMessage: p.MaxMsgSz,
		LID: p.LID, MTU: provider.MTU(p.ActiveMTU), NeedsGID: p.Flags&portGRHRequired != 0,
	}
	return nil
}

// watch takes over fd, and calls deliver after reading each event into record.
func watch(fd int, record []byte, deliver func()) (closeFD func(), err error) {
	stop, err := provider.Watch(fd, func() bool {
		if _, err := unix.Read(fd, record); err != nil {
			return false
		}
		deliver()
		return true
	})
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return func() {
		stop()
		unix.Close(fd)
	}, nil
}

// Attributes implements [provider.Adapter].
func (c *Context) Attributes() provider.Attributes { return c.attributes }

// Register implements [provider.Adapter].
func (c *Context) Register(addr, size uint64, access provider.Access) (provider.Region, error) {
	in := regMR{Start: addr, Length: size, HcaVa: addr, PDHandle: c.pd, AccessFlags: uint32(access)}
	var out regMRResp
	err := c.invoke(cmdRegMR, Bytes(&in), Bytes(&out), Private{})
	return provider.Region{Handle: uint64(out.MRHandle), LocalKey: out.Lkey, RemoteKey: out.Rkey}, err
}

// Deregister implements [provider.Adapter].
func (c *Context) Deregister(r provider.Region) error {
	return c.invoke(cmdDeregMR, Bytes(&deregMR{MRHandle: uint32(r.Handle)}), nil, Private{})
}

// Map maps memory that the driver offered at offset. The caller unmaps it.
func (c *Context) Map(offset uint64, size int) ([]byte, error) { return c.node.Map(offset, size) }

// Close implements [provider.Adapter].
func (c *Context) Close() error {
	if c.closeAsync != nil {
		c.closeAsync()
	}
	return c.node.Close()
}
