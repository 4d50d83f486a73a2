package progress

import (
	"fmt"
	"runtime"
)

// A Group is an ordered set of members, seen from one of them. A member is a rank
// of the job, unless the group comes from [Engine.Place].
type Group struct {
	// Members holds each member's rank in the job. Nobody may change it.
	Members []int32
	// Rank is the caller's index in Members.
	Rank int
	// placement is nil unless the group is placed.
	*placement
}

// A placement says where in their ranks a group's members are. It never changes.
type placement struct {
	places []place
	// width is one more than the highest slot.
	width int
	// local is set if all members share a rank.
	local bool
	// crowded is set if this rank's members outnumber its processors.
	crowded bool
	habit   *habit
}

// A place is where in its rank a member is.
type place struct {
	// slot tells apart the members of one rank. It picks the member's scope.
	slot uint32
	// endpoint is the member's device, and dev that if it is this rank's. Unless it
	// is pinned there, assertions can move it.
	endpoint int32
	dev      *device
	pinned   bool
}

// Place returns a group whose member i lives in the job's rank ranks[i], seen from
// member zero. A rank may hold any number of members, which then exchange messages
// without a back end. A member takes the device at devices[i], or else shares its
// rank's. All ranks must give the same arguments, and nobody may change ranks.
func (e *Engine) Place(ranks []int32, devices map[int]Address) (Group, error) {
	refuse := func(format string, args ...any) (Group, error) {
		return Group{}, localCause(fmt.Errorf("%w: %s", ErrArgument, fmt.Sprintf(format, args...))).in(e.rank, "place a group")
	}
	if len(ranks) > MaxMembers {
		return refuse("%d members are more than %d", len(ranks), MaxMembers)
	}
	places, slots := make([]place, len(ranks)), make([]uint32, len(e.peers))
	for i, rank := range ranks {
		if uint(rank) >= uint(len(slots)) {
			return refuse("member %d is in rank %d, outside 0 to %d", i, rank, len(slots)-1)
		}
		places[i] = place{slot: slots[rank], endpoint: int32(e.endpoint(int(rank), int(slots[rank]%e.peers[rank].devices)))}
		slots[rank]++
	}
	for i, address := range devices {
		endpoint, err := e.learn(address)
		if err != nil {
			return Group{}, err
		}
		rank, index := e.locate(endpoint)
		if uint(i) >= uint(len(ranks)) || rank != int(ranks[i]) || rank == e.rank && index >= len(e.allDevices()) {
			return refuse("the device of member %d is not one of its rank's", i)
		}
		places[i].endpoint, places[i].pinned = int32(endpoint), true
	}
	for i, rank := range ranks {
		if int(rank) == e.rank {
			places[i].dev = e.deviceAt(int(places[i].endpoint))
		}
	}
	crowded := e.crowded || int(slots[e.rank]) > min(runtime.GOMAXPROCS(0), e.job.Info().CPUs)
	return Group{Members: ranks, placement: newPlacement(ranks, places, crowded, new(habit))}, nil
}

// MaxMembers is the size of the largest group.
const MaxMembers = maxRanks

func newPlacement(ranks []int32, places []place, crowded bool, h *habit) *placement {
	p := &placement{places: places, width: 1, local: true, crowded: crowded, habit: h}
	for i, at := range places {
		p.width = max(p.width, int(at.slot)+1)
		p.local = p.local && ranks[i] == ranks[0]
	}
	return p
}

// Subset returns the group of some of g's members, in the order given, seen from
// members[rank]. They keep their places.
func (g Group) Subset(members []int, rank int) Group {
	sub := Group{Members: pick(g.Members, members), Rank: rank}
	if g.placement != nil {
		sub.placement = newPlacement(sub.Members, pick(g.places, members), g.crowded, g.habit)
	}
	return sub
}

func pick[T any](from []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = from[index]
	}
	return picked
}

// Width returns how many scopes a channel of the group takes: the one that it is
// given, and every second one after it. A subset is never wider.
func (g Group) Width() int {
	if g.placement == nil {
		return 1
	}
	return g.width
}

func (g *Group) place(member int) place {
	if g.placement == nil {
		return place{}
	}
	return g.places[member]
}

// offset is how far the member's scope lies beyond its channel's first.
func (p place) offset() uint64 { return 2 * uint64(p.slot) }
