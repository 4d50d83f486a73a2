package mpi

import (
	"math/bits"
	"strconv"
)

// A commID names a communicator in its job, for ever: the rank that minted it,
// above a serial number. Each is good for two scopes.
type commID uint64

// An idBlock is consecutive ids that belong to one communicator. Its own come
// first, and it keeps the rest for duplicates, which therefore need no messages.
// Sizes count communicators, each of which takes as many ids as its group is wide.
type idBlock struct {
	first commID
	size  int
}

const (
	// A duplicate takes dupShare from a block of freshBlock or more, and otherwise 1.
	dupShare, freshBlock = 16, 256
	// A communicator that uses up its block gets one twice as large, up to
	// largestBlock. That is the world's first.
	largestBlock = 1 << 20
)

// An idStock is what is left of a block. All ranks of a communicator have the same.
type idStock struct {
	next       commID
	left, size int
}

// take returns a block for a duplicate, which is empty if the stock is.
func (s *idStock) take(width int) idBlock {
	n := 1
	if s.size >= freshBlock {
		n = dupShare
	}
	b := idBlock{s.next, min(n, s.left)}
	s.next, s.left = s.next+commID(b.size*width), s.left-b.size
	return b
}

// serialBits is what the job's ranks leave of an id, whose scopes stay below 1<<63.
// At 65,536 ranks, each can make a new block every microsecond for three days, and at
// 256 for two years.
func (env *Env) serialBits() int { return 62 - bits.Len(uint(env.engine.Size()-1)) }

// mint returns the first of n ids that nobody has had.
func (env *Env) mint(n int) commID {
	end, serialBits := env.minted.Add(uint64(n)), env.serialBits()
	if end>>serialBits != 0 {
		_ = env.engine.Abort(1, "ran out of communicator ids") // Every later call reports it.
	}
	return commID(uint64(env.engine.Rank())<<serialBits | (end - uint64(n)))
}

// An origin is a communicator's place in its family.
type origin struct {
	parent *origin
	how    string
	// number and detail tell it from its siblings. Negative ones are not shown.
	number, detail int
}

// lineage returns the origin for children to point at, which outlives the rest of s.
func (s *shared) lineage() *origin {
	if s.ancestor.Load() == nil {
		s.ancestor.CompareAndSwap(nil, new(s.origin))
	}
	return s.ancestor.Load()
}

func (o *origin) appendName(name []byte) []byte {
	if o.parent != nil {
		name = append(o.parent.appendName(name), '/')
	}
	name = append(name, o.how...)
	if o.number >= 0 {
		name = strconv.AppendInt(name, int64(o.number), 10)
	}
	if o.detail >= 0 {
		name = strconv.AppendInt(append(name, ':'), int64(o.detail), 10)
	}
	return name
}

// Name returns a name that all ranks of c share, and no other communicator of the
// job has. It is a path from the world or a rank's [Comm.Self]: the third
// communicator that the world's second duplicate made, by a split with color 7, is
// world/dup2/split3:7. The name of nil is empty.
func (c *Comm) Name() string {
	if !c.exists() {
		return ""
	}
	return string(c.shared.origin.appendName(nil))
}
