package main

import (
	"cmp"
	"math"
	"slices"
)

const (
	// swing is more than a change of state makes up for. A peer that is this
	// many times worse than the best is best in neither state.
	swing = 4
	// Within one state, a peer drops out when it trails the best by more than
	// noise explains: by margin, or by firstMargin after one run, which a change of
	// state that no probe saw may have spoilt.
	firstMargin, margin = 2.5, 1.15
	// maxLeaders keeps a pair short when many peers are level.
	maxLeaders = 2
)

// A field holds how the peers have done on one command. Their order differs
// between the states, so each state has a ranking of its own.
type field struct {
	peers   []string
	overall map[string]standing
	inState map[state]map[string]standing
}

// A standing holds the costs of a peer's runs, in ascending order.
type standing []float64

func (s standing) with(cost float64) standing {
	i, _ := slices.BinarySearch(s, cost)
	return slices.Insert(s, i, cost)
}

// cost is the lower median. One slow run then does not put the best peer out,
// and one that was too good, after a change of state that no probe saw, does
// not keep it out.
func (s standing) cost() float64 { return s[(len(s)-1)/2] }

func newField() *field {
	return &field{overall: map[string]standing{}, inState: map[state]map[string]standing{}}
}

func (f *field) record(r result, s state) {
	if !slices.Contains(f.peers, r.config) {
		f.peers = append(f.peers, r.config)
	}
	if f.inState[s] == nil {
		f.inState[s] = map[string]standing{}
	}
	f.overall[r.config] = f.overall[r.config].with(r.cost())
	f.inState[s][r.config] = f.inState[s][r.config].with(r.cost())
}

// contenders returns the peers that could be best in state s: its leaders,
// best first, and then those that have yet to run in it, or to confirm a poor run.
func (f *field) contenders(s state) []string {
	standings := f.inState[s]
	best, bestOverall := lowestCost(standings), lowestCost(f.overall)
	var leaders, untried []string
	for _, peer := range f.peers {
		switch st := standings[peer]; {
		case len(st) == 0:
			if f.overall[peer].cost() <= swing*bestOverall {
				untried = append(untried, peer)
			}
		case st.cost() <= margin*best:
			leaders = append(leaders, peer)
		case len(st) == 1 && st.cost() <= firstMargin*best:
			untried = append(untried, peer)
		}
	}
	slices.SortStableFunc(leaders, func(a, b string) int { return cmp.Compare(standings[a].cost(), standings[b].cost()) })
	return append(leaders[:min(len(leaders), maxLeaders)], untried...)
}

func lowestCost(standings map[string]standing) float64 {
	lowest := math.Inf(1)
	for _, s := range standings {
		lowest = min(lowest, s.cost())
	}
	return lowest
}
