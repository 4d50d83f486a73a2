//go:build linux

// Package mlx5test is a model, for tests, of ConnectX adapters and their kernel
// driver. It takes the kernel's commands, consumes the rings that they name, and
// writes completions. It works only when a doorbell tells it to, and reports as
// a test failure whatever would mislead an adapter.
//
// It shares no layout with the provider, and libmlx5 runs on it too. It cannot
// show that firmware accepts something, nor that a fence is missing.
package mlx5test

import (
	"fmt"
	"math"
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// Options vary the adapter. The zero value is like a ConnectX-5.
type Options struct {
	// Manual devices do their work only in [Device.Work].
	Manual bool
	// Record keeps what [Device.Commands] and [Device.Doorbells] return.
	Record bool
	// NoCombining is a host that cannot combine writes, such as some guests.
	NoCombining bool
	// OldCompletions is an adapter from before ConnectX-4.
	OldCompletions bool
	Defect         Defect
}

// A Defect is a way in which an adapter could disagree with its provider.
type Defect int

// The defects.
const (
	Sound Defect = iota
	IgnoresDoorbells
	SendsNoEvents
	CountsNoEvents // It honours only the first request for an event.
	GarblesSends
	GarblesWrites
	GarblesReads
	SwapsAtomics // It takes the word to be big-endian.
	MissesWrap   // It reads zeros beyond a send ring's end.
)

// A Fabric joins devices. One lock guards all of them.
type Fabric struct {
	t       testing.TB
	options Options

	mu sync.Mutex
	// numbered counts the objects made, so that no number is used twice.
	numbered uint32
	qps      map[uint32]*qp
	payload  [1 << 16]byte
	word     [8]byte
}

// New returns an empty fabric, whose devices must be closed when t ends.
func New(t testing.TB, o Options) *Fabric {
	return &Fabric{t: t, options: o, qps: map[uint32]*qp{}}
}

// violation reports a mistake of the provider's.
func (f *Fabric) violation(format string, args ...any) {
	f.t.Errorf("the adapter model: %s", fmt.Sprintf(format, args...))
}

// number returns a fresh one, which fills most of its 24 bits.
func (f *Fabric) number() uint32 {
	f.numbered++
	return 0xa1b2c3 + f.numbered
}

// A Process is the program that has opened a device, and holds its rings. The
// memory that it registers is always the test's own.
type Process interface {
	// Read and Write reach its memory. An aligned word of 4 bytes is atomic.
	Read(addr uint64, into []byte)
	Write(addr uint64, from []byte)
	// Events gives it a descriptor, and returns the way to write to that.
	Events() (fd uint32, send func(record []byte))
}

// A Device is one opening of the character device.
type Device struct {
	*Fabric
	process Process

	context    *allocContext // Nil until there is one.
	async      func([]byte)
	channels   map[uint32]func([]byte)
	pd         uint32
	registers  []register
	page       uint64 // Where the doorbell page is mapped.
	seen, zero []byte // A copy of that page, and an empty one.
	regions    map[uint32]*regMR
	cqs        map[uint32]*cq
	srqs       map[uint32]*srq
	pairs      []*qp
	turn       int

	commands  []Command
	doorbells []Doorbell
	// failNext and failReceive are syndromes that a test has ordered.
	failNext, failReceive byte
	refuse                string

	wake, stopped chan struct{}
}

// Attach opens a device for p.
func (f *Fabric) Attach(p Process) *Device {
	d := &Device{
		Fabric: f, process: p, seen: make([]byte, os.Getpagesize()), zero: make([]byte, os.Getpagesize()),
		channels: map[uint32]func([]byte){}, regions: map[uint32]*regMR{}, cqs: map[uint32]*cq{}, srqs: map[uint32]*srq{},
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go func() {
		defer close(d.stopped)
		for range d.wake {
			if !f.options.Manual {
				d.Work(math.MaxInt)
			}
		}
	}()
	return d
}

// Detach closes the device, which by then must hold nothing.
func (d *Device) Detach() {
	close(d.wake)
	<-d.stopped
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.regions)+len(d.cqs)+len(d.srqs)+len(d.pairs) > 0 {
		d.violation("closed with %d regions, %d completion queues, %d receive queues and %d queue pairs",
			len(d.regions), len(d.cqs), len(d.srqs), len(d.pairs))
	}
}

// MapPage checks a request to map the doorbell page, and has mmap provide it.
func (d *Device) MapPage(offset uint64, size int, mmap func() uint64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	const regular, uncached = 0, 3 << 8
	page := offset / uint64(len(d.seen))
	if d.context == nil || size != len(d.seen) || offset%uint64(size) != 0 || page != regular && page != uncached {
		return unix.EINVAL
	}
	d.log("mmap", func(fields map[string]string) { fields["Page"] = fmt.Sprint(page) })
	d.page = mmap()
	return nil
}

// FailNext ends the next request with a syndrome.
func (d *Device) FailNext(syndrome byte) { d.locked(func() { d.failNext = syndrome }) }

// FailNextReceive ends the next receive with a syndrome.
func (d *Device) FailNextReceive(syndrome byte) { d.locked(func() { d.failReceive = syndrome }) }

// Refuse answers ENOMEM to every command of that name.
func (d *Device) Refuse(name string) { d.locked(func() { d.refuse = name }) }

func (d *Device) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}
