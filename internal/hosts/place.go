package hosts

import (
	"cmp"
	"fmt"
	"slices"
)

// A Policy says how ranks are dealt to hosts.
type Policy struct {
	PerHost int  // If not zero, every host's slots.
	Cyclic  bool // Deal one rank at a time, instead of filling each host.
}

func (p Policy) slots(h Host) int { return cmp.Or(p.PerHost, h.Slots, 1) }

// Slots returns the number of ranks that fill the hosts.
func (p Policy) Slots(hosts []Host) (total int) {
	for _, h := range hosts {
		total += p.slots(h)
	}
	return total
}

// Place returns the host of each rank. Ranks fill the slots in order, and start
// over if there are more. Where nobody has given a number of slots, the hosts get
// equal runs of ranks.
func (p Policy) Place(hosts []Host, ranks int) ([]string, error) {
	if p.PerHost == 0 && !slices.ContainsFunc(hosts, func(h Host) bool { return h.Slots != 0 }) {
		hosts = slices.Clone(hosts)
		for i := range hosts {
			hosts[i].Slots = (ranks + len(hosts) - 1 - i) / len(hosts)
		}
	}
	placed, counts := make([]string, 0, ranks), make([]int, len(hosts))
	for lap := 1; len(placed) < ranks; lap++ {
		before := len(placed)
		for dealt := true; dealt; {
			dealt = false
			for i, h := range hosts {
				room := min(min(lap*p.slots(h), cmp.Or(h.Max, ranks))-counts[i], ranks-len(placed))
				if p.Cyclic {
					room = min(room, 1)
				}
				for range room {
					placed, dealt = append(placed, h.Name), true
				}
				counts[i] += room
			}
		}
		if len(placed) == before {
			return nil, fmt.Errorf("%d ranks do not fit on hosts whose max_slots add up to %d", ranks, before)
		}
	}
	return placed, nil
}
