package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"slices"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/progress"
)

var (
	kindDup       = kindOf("Dup")
	kindIdup      = kindOf("Idup")
	kindSplit     = kindOf("Split")
	kindSplitHost = kindOf("SplitHost")
	kindCreate    = kindOf("Create")
)

// A birth is what a constructor gets by its place in its communicator's order.
type birth struct {
	// number counts the communicator's constructors, from one.
	number int
	// ids is empty unless it is a duplicate's, from its parent's stock.
	ids idBlock
}

// conceive fills in the birth of a constructor that is taking its place.
func (c *Comm) conceive(b *birth, k *kind) {
	s := c.shared
	s.children++
	if b.number = s.children; k == kindDup || k == kindIdup {
		b.ids = s.ids.take(c.width())
	}
}

// miscarry revokes a duplicate that other ranks may have made without a message,
// while this one failed.
func (c *Comm) miscarry(b *birth, err error) {
	if b != nil && b.ids.size > 0 && !errors.Is(err, ErrFailed) {
		c.duplicate(b).revoke(err)
	}
}

func (c *Comm) width() int { return c.direct.Group().Width() }

// child returns a new communicator that descends from c. Siblings take successive
// lanes, which spreads them over the devices.
func (c *Comm) child(g progress.Group, perNode int, ids idBlock, how string, number, detail int) *Comm {
	s := c.shared
	child := s.env.newComm(g, perNode, ids, s.lane+uint32(number), origin{s.lineage(), how, number, detail})
	child.shared.seat = s.seat
	return child
}

// subset is child for some ranks of c, of which the caller is the one at index own.
func (c *Comm) subset(ranks []int, own int, id commID, how string, number, detail int) *Comm {
	g := c.direct.Group().Subset(ranks, own)
	return c.child(g, c.shared.env.perNode(g), idBlock{id, freshBlock}, how, number, detail)
}

func (env *Env) perNode(g progress.Group) int {
	return collective.NodeSize(len(g.Members), func(rank int) int { return env.engine.Host(int(g.Members[rank])) })
}

// Dup returns a communicator with the same ranks and traffic of its own. It is
// collective, but seldom sends a message, so it may return before the other ranks
// call it.
func (c *Comm) Dup() (dup *Comm, err error) {
	var b birth
	var d call
	describe[commID](&d, c, kindDup, 0, 0)
	d.birth = &b
	legacy := c.bequeath(&d)
	err = collect(c, &d, func(t *team) error {
		if stock := &c.shared.ids; b.ids.size == 0 {
			ids, err := c.freshIDs(t, min(max(2*stock.size, freshBlock), largestBlock))
			if err != nil {
				return err
			}
			*stock = idStock{ids.first, ids.size, ids.size}
			b.ids = stock.take(c.width())
		}
		dup = c.duplicate(&b)
		legacy.settleOn(dup)
		return nil
	})
	return dup, legacy.lapse(err)
}

var errNilResult = fmt.Errorf("%w: the pointer for the result is nil", ErrArgument)

// Idup starts a [Comm.Dup], which sets *dup.
func (c *Comm) Idup(dup **Comm) Request {
	var b birth
	var d call
	describe[commID](&d, c, kindIdup, 0, 0)
	if d.birth = &b; dup == nil {
		d.bad = errNilResult
	}
	legacy := c.bequeath(&d)
	r := launch(c, &d, func(t *team) (err error) {
		// Later calls may be drawing on the stock already, so it stays empty.
		if b.ids.size == 0 {
			if b.ids, err = c.freshIDs(t, freshBlock); err != nil {
				return err
			}
		}
		*dup = c.duplicate(&b)
		legacy.settleOn(*dup)
		return nil
	})
	if legacy == nil {
		return r
	}
	return c.then(r, d.kind.blocking(), func(_ int, err error) error { return legacy.lapse(err) })
}

func (c *Comm) duplicate(b *birth) *Comm {
	return c.child(c.direct.Group(), c.shared.perNode, b.ids, "dup", b.number, -1)
}

// freshIDs returns a block that the first rank mints.
func (c *Comm) freshIDs(t *team, size int) (idBlock, error) {
	id := scratch[commID](t, 1)
	if t.Rank() == 0 {
		id[0] = c.shared.env.mint(size * c.width())
	}
	if err := t.Bcast(bytesOf(id), 0); err != nil {
		return idBlock{}, err
	}
	return idBlock{id[0], size}, nil
}

// Undefined is the color for [Comm.Split] that leaves the caller out, and the
// number of a rank in a communicator that does not have it.
const Undefined = -1

// A ballot is one rank's part in a split. The first rank of each new communicator
// supplies its ids.
type ballot struct {
	color, key int
	id         commID
}

// Split returns a communicator of the ranks that give the same color, ordered by
// key and then by rank in c. It is collective. A rank that gives [Undefined] gets
// nil.
func (c *Comm) Split(color, key int) (*Comm, error) { return c.splitNow(kindSplit, color, key) }

// SplitHost returns a communicator of the ranks of c on the caller's host, in the
// same order. It is collective.
func (c *Comm) SplitHost() (*Comm, error) {
	host := 0
	if c.exists() {
		e := c.shared.env.engine
		host = e.Host(e.Rank())
	}
	return c.splitNow(kindSplitHost, host, 0)
}

func (c *Comm) splitNow(k *kind, color, key int) (part *Comm, err error) {
	var b birth
	var d call
	c.describeSplit(&d, k, color)
	d.birth = &b
	err = collect(c, &d, func(t *team) error { return c.split(t, &part, b.number, color, key) })
	return part, err
}

// Isplit starts a [Comm.Split], which sets *part.
func (c *Comm) Isplit(part **Comm, color, key int) Request {
	var b birth
	var d call
	c.describeSplit(&d, kindSplit, color)
	if d.birth = &b; part == nil {
		d.bad = errNilResult
	}
	return launch(c, &d, func(t *team) error { return c.split(t, part, b.number, color, key) })
}

func (c *Comm) describeSplit(d *call, k *kind, color int) {
	describe[ballot](d, c, k, 0, 1)
	if color < Undefined {
		d.refuse("color %d is negative", color)
	}
}

func (c *Comm) split(t *team, part **Comm, number, color, key int) error {
	ballots := scratch[ballot](t, t.Size())
	own := ballots[t.Rank():][:1]
	own[0] = ballot{color, key, c.shared.env.mint(freshBlock * c.width())}
	if err := t.Allgather(bytesOf(ballots), bytesOf(own)); err != nil {
		return err
	}
	if color == Undefined {
		*part = nil
		return nil
	}
	ranks := scratch[int](t, t.Size())[:0]
	for rank, b := range ballots {
		if b.color == color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortFunc(ranks, func(a, b int) int { return cmp.Or(cmp.Compare(ballots[a].key, ballots[b].key), a-b) })
	*part = c.subset(ranks, slices.Index(ranks, t.Rank()), ballots[ranks[0]].id, "split", number, color)
	return nil
}

// createTags is where the tags of Create start, far beyond any count of collectives.
const createTags = 1 << 62

// Create returns a communicator of the given ranks of c, in that order. Only those
// ranks call it, with the same list and tag. It has no place in the order of c's
// collectives, and the tag keeps apart the calls that a rank makes at the same time.
func (c *Comm) Create(ranks []int, tag int) (created *Comm, err error) {
	var d call
	describe[uint64](&d, c, kindCreate, 0, len(ranks))
	if err := c.unusable(); err != nil {
		return nil, c.fault(d.kind.name, err)
	}
	own := c.checkList(&d, ranks)
	if d.tag = createTags + tag; tag < 0 || tag >= createTags {
		d.refuse("tag %d is outside 0 to %d", tag, createTags-1)
	}
	if d.bad != nil {
		return nil, c.fault(d.kind.name, d.bad)
	}
	err = c.meteredPlay(&d, new(collective.Round), func(t *team) error {
		env, sum := c.shared.env, crc64.Checksum(bytesOf(ranks), crc64.MakeTable(crc64.ECMA))
		charter := scratch[uint64](t, 2)
		if own == 0 {
			charter[0], charter[1] = uint64(env.mint(freshBlock*c.width())), sum
		}
		if err := t.BcastAmong(bytesOf(charter), ranks, own); err != nil {
			return err
		}
		if charter[1] != sum {
			return fmt.Errorf("%w on the list of ranks", ErrMismatch)
		}
		// The serial number, over the least size of a block, and its minter make the name.
		id, serialBits := charter[0], env.serialBits()
		created = c.subset(ranks, own, commID(id), "create", int(id&(1<<serialBits-1)/freshBlock), int(id>>serialBits))
		return nil
	})
	return created, err
}

// checkList returns the caller's index in a list of distinct ranks of c, or refuses
// the call.
func (c *Comm) checkList(d *call, ranks []int) int {
	sorted := slices.Sorted(slices.Values(ranks))
	for i, rank := range sorted {
		if rank < 0 || rank >= c.Size() {
			d.refuse("rank %d is outside 0 to %d", rank, c.Size()-1)
		} else if i > 0 && rank == sorted[i-1] {
			d.refuse("rank %d is listed twice", rank)
		}
	}
	own := slices.Index(ranks, c.Rank())
	if own < 0 {
		d.refuse("the caller, rank %d, is not listed", c.Rank())
	}
	return own
}

// Translate returns, for each rank of c, its number in other, or [Undefined]. It
// sends nothing.
func (c *Comm) Translate(other *Comm) []int {
	if !c.exists() || !other.exists() {
		return slices.Repeat([]int{Undefined}, c.Size())
	}
	return c.direct.Group().Index(other.direct.Group())
}
