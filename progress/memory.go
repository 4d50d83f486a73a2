package progress

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/transport"
)

// Access is the set of operations that peers may apply to registered memory.
type Access = transport.Access

const (
	// Read allows [Channel.Get].
	Read = transport.Read
	// Write allows [Channel.Put] and [Channel.PutNotify].
	Write = transport.Write
	// Atomic allows [Channel.FetchAdd] and [Channel.CompareSwap].
	Atomic = transport.FetchAdd | transport.CompareSwap
)

// A Key names registered memory to other ranks. It is plain data, is never reused
// within a job, and works through every channel and device. Zero names nothing.
type Key uint64

// Memory is a buffer that peers can reach.
type Memory struct {
	engine *Engine
	key    Key
	buf    []byte
	access Access

	// holders counts the registration itself, the services that use the buffer, and
	// the leases. The last to let go tells idle.
	holders atomic.Int64
	idle    Queue
	// closed is set once it takes no more holders. The engine's mu guards it.
	closed   bool
	disowned atomic.Bool

	// mu is taken after a device's lock.
	mu        sync.Mutex
	withdrawn bool
	exposures []*exposure
}

// An exposure is memory as one of a device's back ends has registered it. The
// device's lock guards it.
type exposure struct {
	dev    *device
	port   transport.Device
	region transport.Region
	// lessees holds the links that have a lease on it.
	lessees map[*link]struct{}
}

// Register opens buf to the ranks that learn its key, until it is deregistered or
// the rank closes. Memory from [Engine.Alloc] is fastest. With [Atomic] access, buf
// must start at a multiple of 8 bytes.
func (e *Engine) Register(buf []byte, access Access) (*Memory, error) {
	switch {
	case e.ctx.Err() != nil:
		return nil, e.haltError("register")
	case access == 0 || access&^(Read|Write|Atomic) != 0:
		return nil, badArgument("access %#b is not a set of Read, Write and Atomic", access).in(e.rank, "register")
	case access&Atomic != 0 && len(buf) >= wordSize && !aligned(buf):
		return nil, badArgument("memory for atomic operations is not aligned to 8 bytes").in(e.rank, "register")
	}
	m := &Memory{engine: e, buf: buf, access: access}
	m.holders.Store(1)
	m.idle.init(e, 1)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.registered++
	m.key = Key(e.registered*maxRanks + uint64(e.rank))
	e.memories[m.key] = m
	return m, nil
}

// Key returns what peers need to reach the memory.
func (m *Memory) Key() Key { return m.key }

// Deregister revokes the key. It waits for the operations that have begun, and for
// each rank that has used the key to give it up; later ones fail with [ErrAccess].
//
// A job that has failed asks no rank. If one may have mapped the memory, the caller
// gets a private copy at the same address, here or else when its rank closes.
func (m *Memory) Deregister() error {
	e := m.engine
	e.mu.Lock()
	again := m.closed
	m.closed = true
	e.mu.Unlock()
	if again {
		return badArgument("the memory is not registered").in(e.rank, "deregister")
	}
	m.mu.Lock()
	exposures := m.exposures
	m.withdrawn = true
	m.mu.Unlock()
	each := func(f func(*exposure)) {
		for _, x := range exposures {
			if x.dev.lock.Lock(); x.dev.stopped == nil {
				f(x)
			}
			x.dev.lock.Unlock()
		}
	}
	each(func(x *exposure) {
		for l := range x.lessees {
			l.post(control(verbRecall, uint64(m.key), 0), nil)
			l.loopBack()
		}
	})
	m.release()
	var done [1]Event
	_, _ = m.idle.Wait(context.Background(), done[:]) // It fails only once the devices have revoked all keys.
	each(func(x *exposure) {
		if x.port != nil {
			x.port.Deregister(x.region)
		}
	})
	err := m.repossess()
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.memories, m.key)
	return err
}

// Disown says that the caller has no use for the buffer after [Memory.Deregister] or
// [Engine.Close]. That spares a failed job the copy.
func (m *Memory) Disown() { m.disowned.Store(true) }

// repossess puts the memory out of the reach of its peers' mappings, if the job has
// failed. They may not have heard of that yet, and can no longer be asked.
func (m *Memory) repossess() error {
	e := m.engine
	m.mu.Lock()
	mapped := slices.ContainsFunc(m.exposures, func(x *exposure) bool {
		_, ok := x.port.(transport.Mapper)
		return ok
	})
	m.mu.Unlock()
	if !mapped || m.disowned.Load() || e.ExitCode() == 0 {
		return nil
	}
	<-e.stopped // Until then, a transfer into the same pages could still succeed.
	if err := e.heap.Unshare(m.buf); err != nil {
		return localCause(err).in(e.rank, "deregister")
	}
	return nil
}

// repossessAll is for a rank that closes with memory still registered.
func (e *Engine) repossessAll() (err error) {
	e.mu.RLock()
	left := slices.Collect(maps.Values(e.memories))
	e.mu.RUnlock()
	for _, m := range left {
		err = errors.Join(err, m.repossess())
	}
	return err
}

// hold returns the memory of a key, which stays registered until release, or nil.
func (e *Engine) hold(key Key) *Memory {
	e.mu.RLock()
	defer e.mu.RUnlock()
	m := e.memories[key]
	if m == nil || m.closed {
		return nil
	}
	m.holders.Add(1)
	return m
}

func (m *Memory) release() {
	if m.holders.Add(-1) == 0 {
		m.idle.Complete(Event{})
	}
}

// expose returns the memory's exposure for a link, or nil if it can have none now.
// A loop's has no port.
func (m *Memory) expose(l *link) *exposure {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.withdrawn {
		return nil
	}
	x := exposure{dev: l.dev}
	if !l.loop {
		x.port = l.port
	}
	for _, other := range m.exposures {
		if other.dev == x.dev && other.port == x.port {
			return other
		}
	}
	if x.port != nil {
		var err error
		if x.region, err = x.port.Register(m.buf, m.access&l.remoteOps()); err != nil {
			return nil
		}
	}
	x.lessees = map[*link]struct{}{}
	m.exposures = append(m.exposures, new(x))
	return m.exposures[len(m.exposures)-1]
}
