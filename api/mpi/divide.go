package mpi

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/progress"
)

var (
	kindThreads   = kindOf("Threads")
	kindOnStream  = kindOf("OnStream")
	kindOnStreams = &kind{"OnStreams", kindThreads.code}
)

// A share is what one rank brings to a division: a number of new ranks, and of
// streams among them.
type share struct{ ranks, streams int32 }

// A pin gives the device of a new rank, by its index in its share.
type pin struct {
	index   int
	address progress.Address
}

// A division is a group in which each rank of a communicator has become several.
type division struct {
	group progress.Group
	// firsts has the first new rank of each old one, and then their number.
	firsts []int
}

// divide makes n ranks of the caller, on the given streams if there are any.
func (c *Comm) divide(k *kind, n int, streams []*Stream) (comms []*Comm, err error) {
	var (
		b    birth
		pins []pin
	)
	var d call
	describe[pin](&d, c, k, 0, 0)
	if d.birth = &b; n < 0 || n > progress.MaxMembers {
		d.refuse("%d ranks are outside 0 to %d", n, progress.MaxMembers)
	}
	for i, s := range streams {
		if s == nil || d.bad != nil {
			continue
		}
		if d.bad = s.usableBy(c); d.bad == nil {
			pins = append(pins, pin{i, s.device.Address()})
		}
	}
	err = collect(c, &d, func(t *team) error {
		v, err := c.agreeOnDivision(t, n, pins)
		if err != nil {
			return err
		}
		env, id := c.shared.env, 0
		if t.Rank() == 0 {
			id = int(env.mint(freshBlock * v.group.Width()))
		}
		if id, err = t.BcastCount(id, 0); err != nil {
			return err
		}
		comms = make([]*Comm, n)
		perNode := env.perNode(v.group)
		for i := range comms {
			v.group.Rank = v.firsts[t.Rank()] + i
			comms[i] = c.child(v.group, perNode, idBlock{commID(id), freshBlock}, "threads", b.number, -1)
			comms[i].shared.firsts = v.firsts
			if comms[i].reseat(); streams != nil {
				comms[i].shared.seat.stream = streams[i]
			}
		}
		return nil
	})
	return comms, err
}

// agreeOnDivision returns the division in which the caller has n ranks.
func (c *Comm) agreeOnDivision(t *team, n int, own []pin) (v division, err error) {
	shares := make([]share, t.Size())
	if err := t.AllgatherCounts(bytesOf(shares), bytesOf([]share{{int32(n), int32(len(own))}}), bytesOf(own)); err != nil {
		return v, err
	}
	size, pinned := 0, 0
	counts, offsets := make([]int, len(shares)), make([]int, len(shares))
	for rank, s := range shares {
		v.firsts, counts[rank], offsets[rank] = append(v.firsts, size), int(s.streams), pinned
		size, pinned = size+int(s.ranks), pinned+int(s.streams)
	}
	if v.firsts = append(v.firsts, size); size > progress.MaxMembers {
		return v, c.fault("divide", fmt.Errorf("%w: %d ranks in all are more than %d", ErrArgument, size, progress.MaxMembers))
	}
	pins := make([]pin, pinned)
	blocks := collective.Varied(bytesOf(pins), sizeOf[pin](), counts, offsets)
	if err := t.Allgatherv(&blocks, bytesOf(own)); err != nil {
		return v, err
	}

	members, devices := make([]int32, 0, size), make(map[int]progress.Address, pinned)
	for rank, process := range c.direct.Group().Members {
		members = append(members, slices.Repeat([]int32{process}, int(shares[rank].ranks))...)
		for _, p := range pins[offsets[rank]:][:counts[rank]] {
			devices[v.firsts[rank]+p.index] = p.address
		}
	}
	v.group, err = c.shared.env.engine.Place(members, devices)
	return v, err
}

// reseat gives the new communicator c a seat of its own.
func (c *Comm) reseat() {
	s, rank := c.shared, c.Rank()
	s.seat = new(seat)
	alone := c.direct.Group().Subset([]int{rank}, 0)
	s.seat.self = c.child(alone, 1, idBlock{s.env.mint(alone.Width()), 1}, "self", rank, -1)
}
