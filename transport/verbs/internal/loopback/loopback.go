// Package loopback checks a provider on an adapter, by having two of its queue
// pairs work on each other through one port.
package loopback

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

const (
	// The queues are so short, and the rounds so many, that every ring wraps,
	// also in the middle of a request.
	depth, receives, rounds = 8, 2, 48
	// A slot takes more than one packet.
	slotSize = 4<<10 + 64
)

// memory is the parts of one region.
type memory struct {
	// The atomic operations find their words, and leave their results, in the
	// first and second half of these.
	added, swapped                      []byte
	source, written, readBack, received []byte
	receivedInline                      []byte
}

type test struct {
	adapter  provider.Adapter
	queues   provider.Queues
	region   provider.Region
	events   chan struct{}
	patience time.Duration
	inline   int
	random   *rand.ChaCha8
	memory
}

// Run opens the adapter, sends, writes, reads and does atomic operations, and
// checks every byte, completion and event. It gives up on an adapter that keeps
// it waiting for patience. It completes the route from the port's attributes.
func Run(open func(provider.Notify) (provider.Adapter, error), route provider.Route, patience time.Duration) (err error) {
	t := &test{events: make(chan struct{}, 1), patience: patience, random: rand.NewChaCha8([32]byte{})}
	if t.adapter, err = open(t.notify); err != nil {
		return err
	}
	undo := func(release func() error) { err = errors.Join(err, release()) }
	defer undo(t.adapter.Close)

	all := t.allocate()
	var pin runtime.Pinner
	pin.Pin(&all[0])
	defer pin.Unpin()
	a := t.adapter.Attributes()
	access := provider.RemoteRead | provider.RemoteWrite
	if a.Atomics != provider.NoAtomics {
		access |= provider.RemoteAtomic
	}
	if t.region, err = t.adapter.Register(provider.Address(all), uint64(len(all)), access|provider.LocalWrite); err != nil {
		return fmt.Errorf("register memory: %w", err)
	}
	defer undo(func() error { return t.adapter.Deregister(t.region) })
	if t.queues, err = t.adapter.NewQueues(depth+receives, receives); err != nil {
		return err
	}
	defer undo(t.queues.Close)

	var pair [2]provider.QP
	for i := range pair {
		if pair[i], t.inline, err = provider.NewWidestQP(t.queues, depth); err != nil {
			return err
		}
		defer undo(pair[i].Close)
	}
	route.LID, route.Global = a.LID, route.Global || a.NeedsGID
	for i, qp := range pair {
		c := provider.Connection{Route: route, MTU: a.MTU, RemoteQP: pair[1-i].Number(), ReadsOut: 1, ReadsIn: 1, Access: access}
		if err := provider.Connect(qp, c); err != nil {
			return err
		}
	}
	for i := range rounds {
		if err := t.round(pair[i%2], pair[1-i%2], i); err != nil {
			return fmt.Errorf("round %d of %d: %w", i+1, rounds, err)
		}
	}
	return nil
}

func (t *test) notify(e provider.Event) {
	if e.Kind == provider.Completed {
		select {
		case t.events <- struct{}{}:
		default:
		}
	}
}

func (t *test) allocate() []byte {
	all := make([]byte, 32+5*slotSize)
	t.added, t.swapped = all[:16], all[16:32]
	for i, slot := range []*[]byte{&t.source, &t.written, &t.readBack, &t.received, &t.receivedInline} {
		*slot = all[32+i*slotSize:][:slotSize]
	}
	return all
}
