package progress

import (
	"context"

	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
)

// Tables is how many matching tables a rank can open channels on.
const Tables = 256

// A scope with the bit opened set is that of a channel from [Engine.Open]. Its table
// and its lane lie above the bits that tell a group's members apart.
const (
	opened     = 1 << 63
	tableShift = 55
	laneShift  = 39
	mostLanes  = 1 << (tableShift - laneShift)
)

// Open returns a channel of all ranks for a runtime's own use, and sends nothing.
// Ranks that give the same numbers get the ends of one channel.
//
// Its receives are matched in the table with that number, which shares nothing with
// other tables or with communicators. Its traffic takes each rank's device with the
// number lane, modulo as many as the rank started with.
func (e *Engine) Open(table, lane int) (*Channel, error) {
	if uint(table) >= Tables || uint(lane) >= mostLanes {
		return nil, badArgument("table %d and lane %d are not from 0 to below %d and %d", table, lane, Tables, mostLanes).
			in(e.rank, "open a channel")
	}
	all := make([]int32, e.Size())
	for rank := range all {
		all[rank] = int32(rank)
	}
	scope := opened | uint64(table)<<tableShift | uint64(lane)<<laneShift
	return new(e.Channel(Group{Members: all, Rank: e.rank}, scope, uint32(lane))), nil
}

// tableOf returns the table that matches a scope's messages.
func (d *device) tableOf(scope uint64) *matching.Table[*op] {
	if scope&opened == 0 {
		return d.table
	}
	return d.engine.openedTable(scope)
}

// openedTable makes a table on first use, which may be a message's.
func (e *Engine) openedTable(scope uint64) *matching.Table[*op] {
	slot := &e.tables[scope>>tableShift%Tables]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, matching.New[*op]())
	}
	return slot.Load()
}

// eachTable calls f for every table that exists.
func (e *Engine) eachTable(f func(*matching.Table[*op])) {
	f(e.table)
	for i := range e.tables {
		if t := e.tables[i].Load(); t != nil {
			f(t)
		}
	}
}

// WithPool returns the same channel, which lends packets of the pool to arrivals
// that need memory: at the handlers that it sets, and in receives without a buffer.
// If one is too long or the pool is empty, it gets the collector's memory instead.
func (c *Channel) WithPool(pool *packetpool.Pool) Channel {
	view := *c
	view.pool = pool
	return view
}

// Engine returns the rank that the channel belongs to.
func (c *Channel) Engine() *Engine { return c.engine }

// Device returns the device that carries the channel on this rank.
func (c *Channel) Device() *Device { return &Device{d: c.dev} }

// Context returns the one that the channel's operations obey.
func (c *Channel) Context() context.Context { return c.ctx }
