package progress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/transport"
)

// MaxDevices is the most devices that a rank can have open, those of the start
// included.
const MaxDevices = 256

// A Device is a replica of all that a rank needs to communicate. Goroutines that
// use different devices share no connection, and none of the devices' locks.
type Device struct {
	d      *device
	closed atomic.Bool
}

// An Address lets other ranks of the job reach a device; see [Engine.Place]. It
// is plain data, and can travel in any message.
type Address [256]byte

// lateDevices is the engine's record of devices opened at run time.
type lateDevices struct {
	// all lists the rank's devices by index. It is replaced, never changed, under
	// the engine's mu, and not once the engine has halted.
	all atomic.Pointer[[]*device]
	// learned maps other devices' endpoints to their [networkAddresses].
	learned sync.Map
	// links counts those that have a late device at either end.
	links atomic.Int32

	// mu is held while a device opens, and guards idle: those that were closed.
	mu   sync.Mutex
	idle []*device
}

// networkAddresses has a device's address for its own host, and for others.
type networkAddresses [2][]byte

// await returns once no device is being opened.
func (l *lateDevices) await() {
	l.mu.Lock()
	defer l.mu.Unlock()
}

func (e *Engine) allDevices() []*device { return *e.late.all.Load() }

// isLate reports whether an endpoint was opened at run time.
func (e *Engine) isLate(endpoint int) bool {
	rank, index := e.locate(endpoint)
	return index >= int(e.peers[rank].devices)
}

func (d *device) isLate() bool { return d.endpoint >= d.engine.endpoint(0, len(d.engine.devices)) }

// Device returns one of the [Engine.Devices] devices opened at the start.
func (e *Engine) Device(i int) *Device { return &Device{d: e.devices[i]} }

// NewDevice opens a further device, without the help of any other rank. It may
// return one that was closed before.
func (e *Engine) NewDevice() (*Device, error) {
	const op = "open a device"
	late := &e.late
	late.mu.Lock()
	defer late.mu.Unlock()
	if why := e.halted(); why != nil {
		return nil, why.in(e.rank, op)
	}
	if n := len(late.idle) - 1; n >= 0 {
		d := late.idle[n]
		late.idle = late.idle[:n]
		return &Device{d: d}, nil
	}
	all := e.allDevices()
	ports, err := e.openPorts(len(all))
	if err != nil {
		return nil, localCause(err).in(e.rank, op)
	}
	d := e.newDevice(len(all), ports)
	late.learned.Store(d.endpoint, d.addresses())

	e.mu.Lock()
	why := e.halt
	if why == nil {
		late.all.Store(new(append(slices.Clip(all), d)))
		d.launch()
	}
	e.mu.Unlock()
	if why != nil {
		closePorts(ports)
		return nil, why.in(e.rank, op)
	}
	return &Device{d: d}, nil
}

func (e *Engine) halted() *cause {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.halt
}

// maxPortAddresses is what an [Address] holds beside the endpoint, two lengths
// and the mark.
const maxPortAddresses = len(Address{}) - 9

// openPorts opens a port on each network.
func (e *Engine) openPorts(index int) (ports []transport.Device, err error) {
	if index >= MaxDevices {
		return nil, fmt.Errorf("%w: a rank can have at most %d devices", ErrArgument, MaxDevices)
	}
	size := 0
	for _, n := range e.networks {
		p, err := n.Open(e.config(index))
		if err != nil {
			closePorts(ports)
			return nil, err
		}
		ports, size = append(ports, p), size+len(p.Address())
	}
	if size > maxPortAddresses {
		closePorts(ports)
		return nil, fmt.Errorf("its address has %d bytes, more than %d", size, maxPortAddresses)
	}
	return ports, nil
}

// Close gives back a device from [Engine.NewDevice]. Its pending operations still
// complete, and its connections stay for whoever opens a device next.
func (dev *Device) Close() error {
	d, e := dev.d, dev.d.engine
	if !d.isLate() {
		return fmt.Errorf("gompi: rank %d: close a device: %w: it belongs to the engine", e.rank, ErrArgument)
	}
	if !dev.closed.Swap(true) {
		if mode := e.settings.Progress; d.mode() != mode {
			d.changeMode(mode)
		}
		e.late.mu.Lock()
		defer e.late.mu.Unlock()
		e.late.idle = append(e.late.idle, d)
	}
	return nil
}

// addresses returns the near port's and the far one's, which may be the same.
func (d *device) addresses() networkAddresses {
	return networkAddresses{d.ports[0].Address(), d.ports[len(d.ports)-1].Address()}
}

// Address returns what other ranks need to reach the device.
func (dev *Device) Address() (a Address) {
	d := dev.d
	b := binary.LittleEndian.AppendUint32(nil, uint32(d.endpoint))
	if d.engine.isLate(d.endpoint) { // All ranks know the others.
		for _, p := range d.ports {
			b = appendField(b, p.Address())
		}
	}
	copy(a[:], b)
	a[len(a)-1] = addressMark
	return a
}

// addressMark tells an address from the zero value.
const addressMark = 1

var errBadAddress = errors.New("no device of this job has that address")

// learn lets this rank's devices reach the device with that address, and returns
// its endpoint: a number that names it throughout the job. A device can answer
// one that has reached it without learning its address.
func (e *Engine) learn(a Address) (endpoint int, err error) {
	endpoint = int(binary.LittleEndian.Uint32(a[:]))
	first, rest := cutField(bytes.Clone(a[4 : len(a)-1]))
	last, _ := cutField(rest)
	if len(last) == 0 {
		last = first
	}
	_, index := e.locate(endpoint)
	late := e.isLate(endpoint)
	if a[len(a)-1] != addressMark || index >= MaxDevices || late && len(first) == 0 {
		return 0, fmt.Errorf("gompi: rank %d: learn: %w: %w", e.rank, ErrArgument, errBadAddress)
	}
	if late {
		e.late.learned.LoadOrStore(endpoint, networkAddresses{first, last})
	}
	return endpoint, nil
}

// address returns an endpoint's on the network that reaches it, or nil.
func (e *Engine) address(endpoint int) []byte {
	rank, index := e.locate(endpoint)
	if !e.isLate(endpoint) {
		return e.networks[e.networkTo(rank)].card(rank).address(index)
	}
	learned, _ := e.late.learned.Load(endpoint)
	addresses, _ := learned.(networkAddresses)
	if e.Host(rank) == e.Host(e.rank) {
		return addresses[0]
	}
	return addresses[1]
}
