//go:build linux && ibverbs

// Package ibverbs drives any adapter through the system's libibverbs, which it
// loads at run time, without cgo. Importing it links a program dynamically, so
// it is behind the build tag ibverbs.
package ibverbs

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

type adapter struct {
	*library
	context, pd uintptr
	ops         contextOps
	attributes  provider.Attributes
	notify      provider.Notify
	stopEvents  func()
	pin         runtime.Pinner
}

// Open opens a port of the device with the given name.
func Open(name string, port uint8, notify provider.Notify) (provider.Adapter, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	a := &adapter{library: l, notify: notify}
	if a.context, err = l.open(name); err != nil {
		return nil, err
	}
	if err := a.init(port); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (l *library) open(name string) (uintptr, error) {
	list, err := l.create(l.getDeviceList, 0)
	if err != nil {
		return 0, fmt.Errorf("ibv_get_device_list: %w", err)
	}
	defer call(l.freeDeviceList, list)
	for i := 0; element(list, i) != 0; i++ {
		device := element(list, i)
		if unix.BytePtrToString(at[byte](call(l.getDeviceName, device))) != name {
			continue
		}
		context, err := l.create(l.openDevice, device)
		if err != nil {
			return 0, fmt.Errorf("ibv_open_device: %w", err)
		}
		return context, nil
	}
	return 0, errors.New("libibverbs has no driver for it; install its providers (ibverbs-providers)")
}

func (a *adapter) init(port uint8) (err error) {
	c := at[context](a.context)
	a.ops = c.Ops
	if a.pd, err = a.create(a.allocPD, a.context); err != nil {
		return fmt.Errorf("ibv_alloc_pd: %w", err)
	}
	d, p := new(deviceAttr), new(portAttr)
	if err := check(a.queryDevice, a.context, pinned(&a.pin, d)); err != nil {
		return fmt.Errorf("ibv_query_device: %w", err)
	}
	if err := check(a.queryPort, a.context, uintptr(port), pinned(&a.pin, p)); err != nil {
		return fmt.Errorf("ibv_query_port: %w", err)
	}
	a.attributes = provider.Attributes{
		MaxPairs: int(d.MaxQP), MaxDepth: int(d.MaxQPWr),
		MaxCompletions: int(d.MaxCQE), MaxReceives: int(d.MaxSRQWr),
		MaxReadsOut: int(d.MaxQPInitRdAtom), MaxReadsIn: int(d.MaxQPRdAtom),
		Atomics: provider.Atomicity(d.AtomicCap), MaxRegion: d.MaxMRSize, MaxMessage: p.MaxMsgSz,
		LID: p.LID, MTU: provider.MTU(p.ActiveMTU), NeedsGID: p.Flags&portGRHRequired != 0,
	}
	event := new(asyncEvent)
	a.pin.Pin(event)
	a.stopEvents, err = provider.Watch(int(c.AsyncFD), func() bool { return a.nextEvent(event) })
	return err
}

func (a *adapter) nextEvent(e *asyncEvent) bool {
	if check(a.getAsyncEvent, a.context, address(e)) != nil {
		return false
	}
	event := provider.Event{Kind: e.EventType, Subject: uint32(e.Element)}
	switch e.EventType {
	case provider.QPFailed, provider.QPInvalidRequest, provider.QPAccessRefused:
		// The queue pair cannot be destroyed until its event is acknowledged.
		event.Subject = uint32(at[queuePair](e.Element).QPContext)
	}
	call(a.ackAsyncEvent, address(e))
	a.notify(event)
	return true
}

func (a *adapter) Attributes() provider.Attributes { return a.attributes }

func (a *adapter) Register(addr, size uint64, access provider.Access) (provider.Region, error) {
	handle, err := a.create(a.regMR, a.pd, uintptr(addr), uintptr(size), uintptr(access))
	if err != nil {
		return provider.Region{}, err
	}
	mr := at[memoryRegion](handle)
	return provider.Region{Handle: uint64(handle), LocalKey: mr.Lkey, RemoteKey: mr.Rkey}, nil
}

func (a *adapter) Deregister(r provider.Region) error { return check(a.deregMR, uintptr(r.Handle)) }

func (a *adapter) Close() error {
	if a.stopEvents != nil {
		a.stopEvents()
	}
	a.pin.Unpin()
	return errors.Join(destroy(a.deallocPD, a.pd), destroy(a.closeDevice, a.context))
}

// destroy releases an object, unless it was never made.
func destroy(fn, object uintptr) error {
	if object == 0 {
		return nil
	}
	if err := check(fn, object); err != nil {
		return fmt.Errorf("release a libibverbs object: %w", err)
	}
	return nil
}
